"""Loop state that need not be carried from step to step."""

from collections.abc import Sequence

from tflopt.ir import Graph, Kind, Model, Op, Tensor
from tflopt.passes.recurrent.calls import Results, replace_calls
from tflopt.passes.recurrent.loop import Loop
from tflopt.passes.recurrent.replay import Replay
from tflopt.rewrite import Builder, Editor, declare, model_rule

declare("simplify_loop_state", "Drops a loop's unused state, and makes constant state constants.")


@model_rule("simplify_loop_state")
def simplify_state(model: Model, edit: Editor) -> None:
    """Equal counters become one, and readers of unchanged state read it from before the loop."""
    replace_calls(model, edit, Kind.WHILE, _without_idle_state)


def _without_idle_state(op: Op, b: Builder) -> Results:
    loop = Loop(op)
    firsts: dict[object, int] = {}
    twins = {
        i: firsts.setdefault((counter, op.inputs[i].dtype, op.inputs[i].shape), i)
        for i, counter in loop.counters.items()
    }
    constants = {i for i, argument in loop.unchanged.items() if argument.is_literal}
    read = {i for i, tensor in enumerate(op.outputs) if tensor.is_output or tensor.readers}
    kept = sorted(_needed(loop, read - loop.unchanged.keys(), twins) - constants)
    if not kept:
        return None
    if len(kept) == len(op.inputs):
        forwarded = [loop.unchanged.get(i) if i in read else None for i in kept]
        return forwarded if any(forwarded) else None

    def whole(replay: Replay, state: Sequence[Tensor]) -> list[Tensor]:
        """Unused state gets a stand-in, which only dead code reads."""
        known = dict(zip(kept, state, strict=True)) | {i: replay[op.inputs[i]] for i in constants}
        return [
            known.get(twins.get(i, i)) or Tensor("", t.dtype, t.shape, t.quant, ranked=t.ranked)
            for i, t in enumerate(loop.body.inputs)
        ]

    def step(replay: Replay, state: Sequence[Tensor]) -> list[Tensor]:
        following = replay.run(loop.body, whole(replay, state))
        return [following[i] for i in kept]

    arguments = [op.inputs[i] for i in kept]
    results = loop.restaged(b, arguments, lambda r, s: r.run(loop.cond, whole(r, s)), step)
    known = dict(zip(kept, results, strict=True)) | loop.unchanged
    return [known.get(twins.get(i, i)) for i in range(len(op.outputs))]


def _needed(loop: Loop, wanted: set[int], twins: dict[int, int]) -> set[int]:
    """The state that the condition and the wanted results depend on, over any number of steps."""
    seen: set[Tensor] = set()
    waiting = [*wanted, *_inputs_behind(loop.cond.outputs[0], loop.cond, seen)]
    needed = set()
    while waiting:
        i = waiting.pop()
        if (i := twins.get(i, i)) not in needed:
            needed.add(i)
            waiting += _inputs_behind(loop.body.outputs[i], loop.body, seen)
    return needed


def _inputs_behind(tensor: Tensor, graph: Graph, seen: set[Tensor]) -> list[int]:
    found, waiting = list[int](), [tensor]
    while waiting:
        if (tensor := waiting.pop()) not in seen:
            seen.add(tensor)
            waiting += tensor.producer.operands if tensor.producer else ()
            found += [graph.inputs.index(tensor)] if tensor.is_input else ()
    return found
