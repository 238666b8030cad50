"""Copies that a broadcasting operator does not need."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import kinds_where, shapes, spec_of
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.match import only_moves, operand_orders

declare("remove_broadcast", "Drops a TILE, BROADCAST_TO or FILL whose reader broadcasts anyway.")

_NEED_EQUAL_SHAPES = (Kind.ADD_N, Kind.ATAN2, Kind.PRELU)
_READERS = tuple(
    kind
    for kind in kinds_where(lambda spec: spec.shape is shapes.broadcast)
    if kind not in _NEED_EQUAL_SHAPES
)
_MOST_STEPS = 8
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


@rule("remove_broadcast", on=(Kind.BROADCAST_TO, Kind.TILE, Kind.FILL, Kind.LOGICAL_AND))
def compute_before_broadcasting(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """Elementwise work on the copies, as on an attention mask, is done on the small tensor."""
    source = _before_broadcast(op.output)
    if not source or source.shape == op.output.shape:
        return None
    small, results = {op.output: source}, dict[Tensor, Tensor]()
    waiting = [op.output]
    for tensor in waiting:
        if tensor.is_output or len(waiting) > _MOST_STEPS:
            return None
        for reader in tensor.readers:
            if not (new := _on_small_operands(reader, small, b)):
                return None
            if new.shape == reader.output.shape:
                results[reader.output] = new
            else:
                results.pop(reader.output, None)
                small[reader.output] = new
                waiting.append(reader.output)
    return results


def _on_small_operands(op: Op, small: dict[Tensor, Tensor], b: Builder) -> Tensor | None:
    spec, operands = spec_of(op), [small.get(tensor, tensor) for tensor in op.inputs]
    if not op.is_plain:
        return None
    if spec.reshapes and op.input in small and only_moves(op):
        rank = min(op.input.rank, op.output.rank)
        if not rank or op.input.shape[-rank:] != op.output.shape[-rank:]:
            return None
        return b.reshape(operands[0], operands[0].shape[-rank:])
    if op.kind in _READERS:
        _require_broadcasting_kernel(op)
    elif not (spec.elementwise and len(operands) == 1):
        return None
    return b.clone(op, *operands)


def _before_broadcast(tensor: Tensor) -> Tensor | None:
    if conjunction := tensor.made_by(Kind.LOGICAL_AND):
        return next((x for x, other in operand_orders(conjunction) if other.scalar == 1), None)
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
