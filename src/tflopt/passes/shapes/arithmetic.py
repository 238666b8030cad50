"""Shapes that are computed at run time although a constant says the same."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import kinds_where
from tflopt.ops.kinds import SLICES
from tflopt.ops.slices import ranges_of
from tflopt.passes.folding.constants import fold, is_size
from tflopt.rewrite import Builder, Stage, declare, rule
from tflopt.rewrite.match import only_moves

declare(
    "simplify_shape_arithmetic",
    "Turns shapes that are computed at run time into constants; dynamic axes stay dynamic.",
)

_SIZE_MAKERS = (Kind.SHAPE, Kind.RANK, *kinds_where(lambda spec: spec.evaluate))


@rule("simplify_shape_arithmetic", on=_SIZE_MAKERS, stage=Stage.RECOGNIZE)
def fold_sizes(op: Op, b: Builder) -> list[Tensor] | None:
    """What follows from the fixed axes of a shape is a constant, whatever the other axes are."""
    return fold(op, b) if is_size(op) else None


@rule("simplify_shape_arithmetic", on=Kind.RESHAPE, stage=Stage.RECOGNIZE)
def leave_one_size_open(op: Op, b: Builder) -> Tensor | None:
    """A RESHAPE to a computed shape with one dynamic size takes a constant with a -1."""
    target = op.optional(1)
    if not target or target.sizes is None or (target.dtype, target.rank) != (DType.INT32, 1):
        return None
    sizes = dims.signature(op.output.shape)
    if sizes.count(-1) > 1 or 0 in sizes:
        return None
    return b.clone(op, op.input, list(sizes), shape=op.output.shape, new_shape=None)


@rule("simplify_shape_arithmetic", on=SLICES, stage=Stage.RECOGNIZE)
def leave_ends_open(op: Op, b: Builder) -> Tensor | None:
    """A slice need not measure a dynamic axis to take all of it."""
    if all(bound.is_constant for bound in op.inputs[1:]) or not only_moves(op):
        return None
    return b.reshape(b.slice(op.input, ranges_of(op)), op.output.shape)
