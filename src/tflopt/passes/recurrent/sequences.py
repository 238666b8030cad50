"""The sequences that a loop reads or writes one row at each step."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from tflopt.ir import DType, Kind, Model, Op, Tensor, dims
from tflopt.ops.operands import known_values
from tflopt.ops.slices import index_of, is_whole
from tflopt.passes.recurrent.calls import Results, replace_calls
from tflopt.passes.recurrent.loop import Loop
from tflopt.passes.recurrent.replay import Replay
from tflopt.rewrite import Builder, Editor, Refusal, declare, model_rule
from tflopt.rewrite.match import only_moves, same_type
from tflopt.rewrite.shorthands import Shorthands

declare("fuse_sequence_update", "Writes a loop's output sequence with DYNAMIC_UPDATE_SLICE.")

_UPDATABLE = (DType.FLOAT32, DType.INT8, DType.INT32, DType.INT64, DType.BOOL)


class Write(NamedTuple):
    """At each step `op` gives the state `place` with `row`, of length 1, at the step's number."""

    place: int
    op: Op
    row: Tensor


def reads(loop: Loop) -> dict[Op, int]:
    """The GATHERs that take the step's row from unchanged state, with the place of that state."""
    indices = [loop.body.inputs[i] for i in loop.indices]
    return {
        op: i
        for i in loop.unchanged
        for op in loop.body.inputs[i].readers
        if op.kind is Kind.GATHER and op.inputs[1] in indices and _gathers_rows(op)
    }


def _gathers_rows(op: Op) -> bool:
    is_first_axis = op.options["axis"] == op.options["batch_dims"] == 0
    return is_first_axis and same_type(op.input, op.output)


def writes(loop: Loop, *kinds: Kind) -> list[Write]:
    """Those by DYNAMIC_UPDATE_SLICE, or by a CONCATENATION of the row between two slices."""
    found = []
    for i, tensor in enumerate(loop.body.outputs if loop.indices else ()):
        op = tensor.producer
        if op and op.kind in kinds and len(op.inputs) == 3 and only_moves(op):
            probed, sequence = loop.probe[tensor].producer, loop.probe[loop.body.inputs[i]]
            if probed and _writes_row(probed, sequence, loop):
                found.append(Write(i, op, op.inputs[1]))
    return found


def _writes_row(op: Op, sequence: Tensor, loop: Loop) -> bool:
    row, time = op.inputs[1], loop.time
    if row.shape[:1] != (1,) or op.activation != "NONE":
        return False
    if op.kind is Kind.DYNAMIC_UPDATE_SLICE:
        start = known_values(op.inputs[2])
        is_whole_row = op.input is sequence and row.shape[1:] == sequence.shape[1:]
        return is_whole_row and start is not None and [*start] == [time, *[0] * (row.rank - 1)]
    parts = ((op.inputs[0], slice(0, time, 1)), (op.inputs[2], slice(time + 1, None, 1)))
    return op.options["axis"] == 0 and all(_is_rows(t, sequence, rows) for t, rows in parts)


def _is_rows(part: Tensor, sequence: Tensor, rows: slice) -> bool:
    op = part.made_by(Kind.SLICE)
    if not op or op.input is not sequence or not only_moves(op):
        return False
    try:
        first, *others = index_of(op)
    except Refusal:
        return False
    rest = zip(others, sequence.shape[1:], strict=True)
    return first == rows and all(isinstance(p, slice) and is_whole(p, size) for p, size in rest)


def updated(sequence: Tensor, rows: Tensor, index: Tensor, b: Shorthands) -> Tensor:
    """`sequence` with `rows` from the position `index` on."""
    if sequence.dtype not in _UPDATABLE or index.dtype is not DType.INT32:
        raise Refusal("DYNAMIC_UPDATE_SLICE does not take these types")
    start = b.reshape(index, (1,))
    if sequence.rank > 1:
        start = b.pad(start, [(0, sequence.rank - 1)])
    if dims.is_static(sequence.shape[1:]):  # Says what the CONCATENATION demanded.
        rows = b.reshape(rows, (rows.shape[0], *sequence.shape[1:]))
    return b.op(Kind.DYNAMIC_UPDATE_SLICE, sequence, rows, start)


@model_rule("fuse_sequence_update", targets=("cpu",))
def fuse_updates(model: Model, edit: Editor) -> None:
    """Slices of changing size make the runtime plan the body anew at every step."""
    replace_calls(model, edit, Kind.WHILE, _with_fused_updates)


def _with_fused_updates(op: Op, b: Builder) -> Results:
    loop = Loop(op)
    if not (found := writes(loop, Kind.CONCATENATION)):
        return None

    def step(replay: Replay, state: Sequence[Tensor]) -> list[Tensor]:
        def update(write: Write) -> Tensor:
            return updated(state[write.place], replay[write.row], state[loop.indices[0]], replay.b)

        # The slices are dead from here on, and may have no rank to replay them with.
        slices = [t for w in found for t in w.op.inputs[::2] if t.sole_reader and t.producer]
        instead = {t.producer: lambda: state[0] for t in slices if t.producer}
        return replay.run(loop.body, state, instead | {w.op: partial(update, w) for w in found})

    return loop.restaged(b, op.inputs, lambda replay, state: replay.run(loop.cond, state), step)
