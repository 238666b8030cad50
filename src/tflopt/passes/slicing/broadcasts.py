"""Copies that a broadcasting operator does not need."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import kinds_where, shapes
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.match import only_moves

declare("remove_broadcast", "Drops a TILE, BROADCAST_TO or FILL whose reader broadcasts anyway.")

_NEED_EQUAL_SHAPES = (Kind.ADD_N, Kind.ATAN2, Kind.PRELU)
_READERS = tuple(
    kind
    for kind in kinds_where(lambda spec: spec.shape is shapes.broadcast)
    if kind not in _NEED_EQUAL_SHAPES
)
_BROADCAST_AT_RANK_5 = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV, Kind.MAXIMUM, Kind.MINIMUM)


@rule("remove_broadcast", on=_READERS, fused=True)
def let_the_reader_broadcast(op: Op, b: Builder) -> Tensor | None:
    """The reader takes the small tensor, if its other operands give the result its shape."""
    for index, tensor in enumerate(op.inputs):
        if small := _before_broadcast(tensor):
            operands = [*op.inputs[:index], small, *op.inputs[index + 1 :]]
            if dims.broadcast(*(operand.shape for operand in operands)) == op.output.shape:
                _require_broadcasting_kernel(op)
                return b.clone(op, *operands)
    return None


def _before_broadcast(tensor: Tensor) -> Tensor | None:
    op = tensor.made_by(Kind.BROADCAST_TO, Kind.TILE, Kind.FILL)
    if not op or not only_moves(op):
        return None
    if op.kind is Kind.TILE:
        sizes = zip(op.input.shape, tensor.shape, strict=True)
        return op.input if all(size in (1, tiled) for size, tiled in sizes) else None
    return op.inputs[1 if op.kind is Kind.FILL else 0]


def _require_broadcasting_kernel(op: Op) -> None:
    if op.output.rank > (5 if op.kind in _BROADCAST_AT_RANK_5 else 4):
        raise Refusal("kernels do not broadcast at this rank")
    if op.output.dtype is DType.INT16 and op.options.get("pot_scale_int16"):
        raise Refusal("the kernel for power-of-two scales does not broadcast")
