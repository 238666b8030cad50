"""Operators that move blocks of pixels, as RESHAPE and TRANSPOSE of rank 3."""

from math import prod

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops.operands import pairs
from tflopt.passes.legalize.movement import require_only_moves
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder


@lowering(Kind.SPACE_TO_BATCH_ND)
def space_to_batch(op: Op, b: Builder) -> Tensor:
    """Each axis in turn gives its position in the block to the batch."""
    require_only_moves(op)
    x = b.pad(op.input, _on_all_axes(op))
    for axis, block in reversed(list(enumerate(op.ints(1), 1))):
        shape = list(x.static_shape)
        shape[0], shape[axis] = shape[0] * block, shape[axis] // block
        x = _swapped(x, x.elements // block // prod(shape[axis + 1 :]), block, shape, b)
    return x


@lowering(Kind.BATCH_TO_SPACE_ND)
def batch_to_space(op: Op, b: Builder) -> Tensor:
    """The reverse."""
    require_only_moves(op)
    x = op.input
    for axis, block in enumerate(op.ints(1), 1):
        shape = list(x.static_shape)
        shape[0], shape[axis] = shape[0] // block, shape[axis] * block
        x = _swapped(x, block, x.elements // block // prod(shape[axis + 1 :]), shape, b)
    crops = zip(_on_all_axes(op), x.static_shape, strict=True)
    return b.slice(x, [range(before, size - after) for (before, after), size in crops])


def _on_all_axes(op: Op) -> list[tuple[int, int]]:
    """The paddings or crops."""
    spatial = [(dims.fixed(before), dims.fixed(after)) for before, after in pairs(op, 2)]
    return [(0, 0), *spatial, *[(0, 0)] * (op.input.rank - 1 - len(spatial))]


def _swapped(x: Tensor, first: int, second: int, shape: list[int], b: Builder) -> Tensor:
    if first == 1 or second == 1:
        return b.reshape(x, shape)
    blocks = b.reshape(x, (first, second, x.elements // first // second))
    return b.reshape(b.transpose(blocks, (1, 0, 2)), shape)
