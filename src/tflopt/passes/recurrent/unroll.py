"""Spells out the steps of a loop with a fixed count: all of them, or several for each turn."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from tflopt.ir import Constant, Kind, Model, Op, Tensor, dims
from tflopt.ir.calls import with_callees
from tflopt.ops import spec_of
from tflopt.passes.recurrent.calls import Results, replace_calls
from tflopt.passes.recurrent.loop import Loop
from tflopt.passes.recurrent.replay import Replay
from tflopt.passes.recurrent.sequences import Write, reads, updated, writes
from tflopt.rewrite import Builder, Editor, Refusal, Stage, declare, model_rule
from tflopt.rewrite.shorthands import Shorthands
from tflopt.targets.cpu_support import MOST_CONCATENATED

declare("unroll_loops", "Spells out the steps of a WHILE whose count is fixed.")

_MOST_OPERATORS = 20_000

# For the cpu target. XNNPACK packs the weights again for each copy, and they must stay in cache.
_TURN_OPERATORS = 400
_TURN_WEIGHT_BYTES = 128 * 1024


@model_rule("unroll_loops", targets=("gpu", "micro"), level=2, may_grow=True)
def unroll_whole(model: Model, edit: Editor) -> None:
    """All steps, where the pass is named or the target cannot run the loop."""

    def unroll(op: Op, b: Builder) -> Results:
        ops = with_callees([op])
        # Neither target can resize a tensor from one step to the next.
        resizes = not all(tensor.is_static for inner in ops for tensor in inner.outputs)
        is_needed = resizes or any(map(b.session.target.obstacle, ops))
        is_enough = all(tensor.is_static for tensor in op.inputs)
        return unrolled(Loop(op), b) if b.named or (is_needed and is_enough) else None

    replace_calls(model, edit, Kind.WHILE, unroll)


@model_rule("unroll_loops", targets=("cpu",), level=3, stage=Stage.LOWER)
def unroll_for_speed(model: Model, edit: Editor) -> None:
    """Each turn leaves XNNPACK and copies all state, so small bodies take several steps in one."""

    def unroll(op: Op, b: Builder) -> Results:
        loop = Loop(op)
        if not loop.indices or not (count := loop.count):
            return None
        steps = _steps_per_turn(loop, count)
        return unrolled(loop, b, steps) if steps > 1 or count == 1 else None

    replace_calls(model, edit, Kind.WHILE, unroll)


def _steps_per_turn(loop: Loop, count: int) -> int:
    ops = loop.body.ops
    weights = sum(op.inputs[w.filter].nbytes for op in ops if (w := spec_of(op).weights))
    most = min(_TURN_OPERATORS // len(ops), _TURN_WEIGHT_BYTES // max(weights, 1))
    if count <= most:
        return count
    # The steps that are left over are spelled out too, so fewer of them is better.
    return min(range(most, most // 2, -1), key=lambda steps: count % steps, default=1)


def unrolled(loop: Loop, b: Builder, per_turn: int | None = None) -> list[Tensor]:
    """The loop's results, from a loop of `per_turn` steps in each turn, or else from no loop."""
    if (count := loop.count) is None:
        raise Refusal("the number of steps is not fixed")
    if (per_turn or count) * len(loop.body.ops) > _MOST_OPERATORS:
        raise Refusal(f"it would take over {_MOST_OPERATORS} operators")
    if any(any(op.subgraphs) for op in loop.body.ops):
        raise Refusal("the body calls other graphs")
    steps, state, done = _Steps(loop, count), list(loop.op.inputs), 0
    if per_turn and count >= 2 * per_turn:
        index, done = loop.indices[0], count - count % per_turn
        state = loop.restaged(
            b,
            state,
            lambda replay, state: [replay.b.binary(Kind.LESS, state[index], done)],
            lambda replay, state: steps.take(replay, state, state[index], per_turn),
        )
    return steps.take(Replay(b), state, done, count - done) if done < count else state


class _Steps:
    """Takes several steps at once. Each sequence is cut once and written once for all of them."""

    def __init__(self, loop: Loop, count: int) -> None:
        def is_long_enough(place: int) -> bool:
            length = loop.op.inputs[place].shape[:1]
            return len(length) == 1 and isinstance(length[0], int) and length[0] >= count

        self._loop = loop
        self._reads = {op: i for op, i in reads(loop).items() if is_long_enough(i)}
        found = writes(loop, Kind.CONCATENATION, Kind.DYNAMIC_UPDATE_SLICE)
        self._writes = [w for w in found if is_long_enough(w.place) and _is_only_written(w, loop)]

    def take(
        self, replay: Replay, initial: Sequence[Tensor], first: int | Tensor, count: int
    ) -> list[Tensor]:
        b, loop = replay.b, self._loop
        blocks = {i: _block(initial[i], first, count, b) for i in self._reads.values()}
        rows: dict[Write, list[Tensor]] = {write: [] for write in self._writes}

        def read(op: Op, step: int) -> Tensor:
            row = b.slice_axis(blocks[self._reads[op]], 0, range(step, step + 1))
            return b.reshape(row, op.inputs[1].shape + row.shape[1:])

        def write(w: Write) -> Tensor:
            rows[w].append(replay[w.row])
            return initial[w.place]

        state = self._counted(initial, initial, first, 0, b)
        for step in range(count):
            instead = {op: partial(read, op, step) for op in self._reads}
            instead |= {w.op: partial(write, w) for w in self._writes}
            following = replay.run(loop.body, state, instead)
            state = self._counted(following, initial, first, step + 1, b)
        for w, parts in rows.items():
            state[w.place] = _written(initial[w.place], parts, first, b)
        return state

    def _counted(
        self,
        state: Sequence[Tensor],
        initial: Sequence[Tensor],
        first: int | Tensor,
        steps: int,
        b: Shorthands,
    ) -> list[Tensor]:
        """The state with counters that do not depend on those of the step before."""
        state = list(state)
        for i, (start, step) in self._loop.counters.items():
            if isinstance(first, int):
                value = np.full(initial[i].static_shape, start + step * (first + steps))
                state[i] = b.constant(Constant.of(value, initial[i].dtype))
            elif steps:
                state[i] = b.add(initial[i], step * steps)
        return state


def _is_only_written(write: Write, loop: Loop) -> bool:
    """Whether no step looks at the sequence, so that writing it can wait."""
    op, sequence = write.op, loop.body.inputs[write.place]
    users = [
        reader.output.sole_reader if reader.kind is Kind.SLICE else reader
        for reader in sequence.readers
    ]
    is_private = not sequence.is_output and loop.body.outputs.count(op.output) == 1
    return is_private and all(user is op for user in users) and not op.output.readers


def _block(sequence: Tensor, first: int | Tensor, count: int, b: Shorthands) -> Tensor:
    if isinstance(first, int):
        return b.slice_axis(sequence, 0, range(first, first + count))
    return b.op(Kind.GATHER, sequence, b.add(first, np.arange(count)))


def _written(sequence: Tensor, rows: list[Tensor], first: int | Tensor, b: Shorthands) -> Tensor:
    if not isinstance(first, int):
        return updated(sequence, _joined(rows, b), first, b)
    kept = (range(first), range(first + len(rows), dims.fixed(sequence.shape[0])))
    before, after = ([b.slice_axis(sequence, 0, part)] if part else [] for part in kept)
    return b.concat([*before, _joined(rows, b), *after], 0)


def _joined(parts: list[Tensor], b: Shorthands) -> Tensor:
    width = MOST_CONCATENATED  # XNNPACK's limit is the lowest of any runtime.
    while len(parts) > 1:
        parts = [b.concat(parts[at : at + width], 0) for at in range(0, len(parts), width)]
    return parts[0]
