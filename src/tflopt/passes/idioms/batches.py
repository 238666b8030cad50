"""Work that a converter repeats for each step of a sequence, done once for all."""

from collections.abc import Sequence

from tflopt.ir import Format, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.rewrite import Builder, Effect, declare, rule
from tflopt.rewrite.match import only_moves

declare("batch_repeated_layers", "Runs equal layers between an UNPACK and a PACK as one.")

_LONGEST_RUN = 16


@rule("batch_repeated_layers", on=Kind.PACK, effect=Effect.ROUNDING)
def apply_to_all_rows(op: Op, b: Builder) -> Tensor | None:
    """Keras writes a TimeDistributed dense layer once for each step."""
    parts: Sequence[Tensor] = op.inputs
    run: list[Op] = []
    while not (unpack := parts[0].made_by(Kind.UNPACK)):
        step = parts[0].producer
        if not (step and _treats_rows_alike(step)) or len(run) == _LONGEST_RUN:
            return None
        twins = [part.producer for part in parts if part.producer and part.sole_reader]
        if len(twins) < len(parts) or not all(_is_twin(twin, step) for twin in twins):
            return None
        run.insert(0, step)
        parts = [twin.input for twin in twins]
    if not run or tuple(parts) != unpack.outputs or not (only_moves(op) and only_moves(unpack)):
        return None
    x, axis = unpack.input, op.options["axis"] % op.output.rank
    if unpack.options["axis"] % x.rank != axis or axis == x.rank - 1:
        return None
    if b.session.output_format is Format.CIRCLE:  # onert ignores keep_num_dims.
        x = b.reshape(x, (x.shape[0] * x.shape[1], x.shape[2]))
    for step in run:
        if step.kind is Kind.FULLY_CONNECTED:
            x = b.clone(step, x, *step.inputs[1:], keep_num_dims=x.rank > 2)
        else:
            x = b.clone(step, x, *step.inputs[1:])
    return b.reshape(x, op.output.shape)


def _treats_rows_alike(op: Op) -> bool:
    if not (op.is_plain and op.inputs and op.input.rank == op.output.rank == 2):
        return False
    if not all(tensor.is_constant for tensor in op.operands[1:]):
        return False
    if op.kind is Kind.FULLY_CONNECTED:
        return op.input.shape[0] == op.output.shape[0]
    is_by_channel = all(tensor.rank < 2 for tensor in op.operands[1:])
    return op.kind is Kind.SOFTMAX or (spec_of(op).elementwise and is_by_channel)


def _is_twin(op: Op, other: Op) -> bool:
    return op.is_plain and all(
        a == b
        for a, b in (
            (op.kind, other.kind),
            (op.options, other.options),
            (op.inputs[1:], other.inputs[1:]),
            (op.output.quant, other.output.quant),
        )
    )
