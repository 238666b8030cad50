"""Work that need not be inside a loop."""

from collections.abc import Callable, Sequence
from functools import partial

from tflopt.ir import Kind, Model, Op, Tensor
from tflopt.passes.recurrent.calls import Results, replace_calls
from tflopt.passes.recurrent.loop import Loop
from tflopt.passes.recurrent.replay import Replay
from tflopt.passes.recurrent.sequences import reads
from tflopt.rewrite import Builder, Editor, Effect, Refusal, declare, model_rule

declare("hoist_loop_invariants", "Moves work out of a loop when no step depends on another for it.")


# Micro copies all state at every step, so more of it is no gain there.
@model_rule("hoist_loop_invariants", targets=("portable", "cpu"))
def hoist_invariants(model: Model, edit: Editor) -> None:
    """What follows from unchanged state alone is computed once, before the loop."""
    replace_calls(model, edit, Kind.WHILE, _without_invariants)


@model_rule("hoist_loop_invariants", targets=("cpu",), effect=Effect.ROUNDING)
def hoist_projections(model: Model, edit: Editor) -> None:
    """A FULLY_CONNECTED on each row of a sequence becomes one on the whole sequence."""
    replace_calls(model, edit, Kind.WHILE, _without_projections)


def _without_invariants(op: Op, b: Builder) -> Results:
    loop = Loop(op)
    invariant = {loop.body.inputs[i] for i in loop.unchanged}
    moved: dict[Op, None] = {}
    for inner in loop.body.ops:
        computed = [tensor for tensor in inner.operands if not tensor.is_constant]
        # Shape arithmetic stays where inference can follow it.
        is_movable = inner.is_plain and all(t.sizes is None for t in inner.outputs)
        if computed and invariant.issuperset(computed) and is_movable and len(inner.outputs) == 1:
            moved[inner] = None
            invariant.add(inner.output)
    edge = [m for m in moved if m.output.is_output or any(r not in moved for r in m.output.readers)]
    if not edge:
        return None
    if not loop.count:
        raise Refusal("the loop may take no step, and then the work would be new")
    outside = Replay(b)
    outside.values.update({loop.body.inputs[i]: t for i, t in loop.unchanged.items()})
    for inner in moved:
        outside.repeat(inner)
    return _passing(loop, b, {m: outside[m.output] for m in edge}, lambda m, value, replay: value)


def _without_projections(op: Op, b: Builder) -> Results:
    loop, outside = Loop(op), Replay(b)
    projected = {}
    for gather, place in reads(loop).items():
        sequence = op.inputs[place]
        for layer in gather.output.readers:
            if (
                _projects_rows(layer, gather)
                and sequence.ranked
                and sequence.shape[0] == loop.count
            ):
                here = Op(layer.kind, layer.inputs, layer.outputs, layer.options)
                here.version, here.position = layer.version, b.position
                parameters = (outside[tensor] for tensor in layer.inputs[1:])
                projected[layer] = b.clone(here, sequence, *parameters, keep_num_dims=True)
    if not projected:
        return None

    def row(layer: Op, sequence: Tensor, replay: Replay) -> Tensor:
        return replay.b.op(Kind.GATHER, sequence, replay[loop.body.inputs[loop.indices[0]]])

    return _passing(loop, b, projected, row)


def _projects_rows(layer: Op, gather: Op) -> bool:
    row = gather.output
    if layer.kind is not Kind.FULLY_CONNECTED or not layer.is_plain or layer.input is not row:
        return False
    keeps_rows = row.rank == layer.output.rank and row.shape[-1] == layer.inputs[1].shape[-1]
    return keeps_rows and gather.inputs[1].rank == 0 and all(t.constant for t in layer.operands[1:])


def _passing(
    loop: Loop, b: Builder, values: dict[Op, Tensor], use: Callable[[Op, Tensor, Replay], Tensor]
) -> Results:
    """The loop with these values as further state, from which `use` gets each operator's result."""
    count = len(loop.op.inputs)

    def step(replay: Replay, state: Sequence[Tensor]) -> list[Tensor]:
        passed = zip(values, state[count:], strict=True)
        instead = {op: partial(use, op, value, replay) for op, value in passed}
        return [*replay.run(loop.body, state[:count], instead), *state[count:]]

    arguments = [*loop.op.inputs, *values.values()]
    return loop.restaged(b, arguments, lambda r, s: r.run(loop.cond, s[:count]), step)[:count]
