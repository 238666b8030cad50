"""Operators that move elements, as RESHAPE, SLICE and CONCATENATION."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from tflopt.ir import Constant, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.kinds import ELEMENTWISE, SLICES
from tflopt.ops.operands import axis_option, pairs, split_axis
from tflopt.ops.slices import ranges_of
from tflopt.passes.legalize.table import lowering
from tflopt.passes.slicing.joins import concat_narrowly
from tflopt.rewrite import Builder, Refusal
from tflopt.rewrite.match import only_moves
from tflopt.targets.micro import MOST_PARTS


def require_only_moves(op: Op) -> None:
    if not only_moves(op):
        raise Refusal("the operator changes the quantization")


@lowering(SLICES)
def as_plain_slice(op: Op, b: Builder) -> Tensor:
    """Forwards and without masks; REVERSE_V2 and RESHAPE do the rest."""
    require_only_moves(op)
    ranges = ranges_of(op)
    backwards = [axis for axis, part in enumerate(ranges) if part and part[0] > part[-1]]
    x = b.slice(op.input, [p[::-1] if p and a in backwards else p for a, p in enumerate(ranges)])
    for axis in backwards:
        x = b.op(Kind.REVERSE_V2, x, [axis])
    return b.reshape(x, op.output.shape)


@lowering(Kind.SLICE)
def as_strided_slice(op: Op, b: Builder) -> Tensor | None:
    """A mask, in place of a size of -1, leaves a dynamic axis whole."""
    ranges = ranges_of(op)
    if None not in ranges:
        return None
    begin, end = zip(*((0, 0) if r is None else (r.start, r.stop) for r in ranges), strict=True)
    whole = sum(1 << axis for axis, part in enumerate(ranges) if part is None)
    steps = [1] * len(ranges)
    return b.op(Kind.STRIDED_SLICE, op.input, begin, end, steps, end_mask=whole, like=op.output)


@lowering(Kind.PACK)
def pack_by_concatenation(op: Op, b: Builder) -> Tensor:
    """Each part gets the new axis first."""
    require_only_moves(op)
    axis, shape = axis_option(op, op.output.rank), op.input.shape
    return b.concat([b.reshape(x, (*shape[:axis], 1, *shape[axis:])) for x in op.inputs], axis)


@lowering((Kind.UNPACK, Kind.SPLIT, Kind.SPLIT_V))
def split_by_slices(op: Op, b: Builder) -> Sequence[Tensor]:
    """One SLICE for each result."""
    require_only_moves(op)
    (x,) = spec_of(op).data_of(op)
    is_unpack = op.kind is Kind.UNPACK
    axis = axis_option(op, x.rank) if is_unpack else split_axis(op)
    sizes = [1 if is_unpack else dims.fixed(tensor.shape[axis]) for tensor in op.outputs]
    parts = [b.slice_axis(x, axis, range(*ends)) for ends in pairwise([0, *accumulate(sizes)])]
    return [b.reshape(part, old.shape) for part, old in zip(parts, op.outputs, strict=True)]


@lowering(ELEMENTWISE, fused=True)
def slice_sibling_operands(op: Op, b: Builder) -> Tensor | None:
    """Two results of one split become two slices."""
    split = op.input.made_by(Kind.UNPACK, Kind.SPLIT, Kind.SPLIT_V)
    if not split or len(op.inputs) != 2 or op.inputs[1].producer is not split:
        return None
    slices = dict(zip(split.outputs, split_by_slices(split, b), strict=True))
    return b.clone(op, *(slices[tensor] for tensor in op.inputs))


def joined(parts: Sequence[Tensor], axis: int, b: Builder) -> Tensor:
    return parts[0] if len(parts) == 1 else concat_narrowly(b, parts, axis, parts[0])


@lowering(Kind.BROADCAST_TO)
def broadcast_by_tiling(op: Op, b: Builder) -> Tensor:
    """An axis of size 1 is repeated."""
    require_only_moves(op)
    x = b.reshape(op.input, (1,) * (op.output.rank - op.input.rank) + op.input.shape)
    sizes = zip(x.shape, op.output.shape, strict=True)
    counts = [1 if old == new else dims.fixed(new) for old, new in sizes]
    return x if set(counts) <= {1} else b.op(Kind.TILE, x, counts)


@lowering(Kind.TILE)
def tile_by_broadcasting(op: Op, b: Builder) -> Tensor | None:
    """If it repeats only axes of size 1."""
    require_only_moves(op)
    if all(old in (1, new) for old, new in zip(op.input.shape, op.output.shape, strict=True)):
        return b.op(Kind.BROADCAST_TO, op.input, op.output.static_shape)
    return None


@lowering(Kind.TILE)
def tile_by_concatenation(op: Op, b: Builder) -> Tensor:
    """Copies of copies, so that many repeats need few operators."""
    require_only_moves(op)
    x = op.input
    for axis, count in enumerate(op.ints(1)):
        if count < 1:
            raise Refusal("the result is empty")
        parts: list[Tensor] = []
        while count > MOST_PARTS:
            count, odd = divmod(count, MOST_PARTS)
            parts += [x] * odd
            x = b.concat([x] * MOST_PARTS, axis)
        x = joined(parts + [x] * count, axis, b)
    return x


@lowering((Kind.PAD, Kind.PADV2), last_resort=True)
def pad_by_concatenation(op: Op, b: Builder) -> Tensor:
    """The borders are constants."""
    require_only_moves(op)
    x, fill = op.input, op.optional(2)
    value = fill.require_constant().stored.item() if fill else x.quant.zero_point if x.quant else 0

    def border(axis: int, size: dims.Dim) -> list[Tensor]:
        shape = [dims.fixed(size if a == axis else old) for a, old in enumerate(x.shape)]
        b.session.require_room(x.dtype.byte_count(prod(shape)))
        values = np.full(shape, value, x.dtype.numpy)
        return [b.constant(Constant(values, x.dtype, x.quant))] if size else []

    for axis, (before, after) in enumerate(pairs(op, 1)):
        if before or after:
            x = b.concat([*border(axis, before), x, *border(axis, after)], axis)
    return x


@lowering(Kind.MIRROR_PAD, last_resort=True)
def mirror_by_gathering(op: Op, b: Builder) -> Tensor:
    """One axis at a time."""
    require_only_moves(op)
    x, mode = op.input, op.options["mode"].lower()
    for axis, (before, after) in enumerate(pairs(op, 1)):
        if before or after:
            b.session.require_room(4 * dims.fixed(op.output.shape[axis]))
            positions = np.arange(dims.fixed(x.shape[axis]), dtype=np.int32)
            mirrored = np.pad(positions, (dims.fixed(before), dims.fixed(after)), mode)
            x = b.op(Kind.GATHER, x, mirrored, axis=axis)
    return x


@lowering(Kind.SELECT)
def select_with_broadcasting(op: Op, b: Builder) -> Tensor:
    """A condition of rank 1 selects along the first axis."""
    condition, *choices = op.inputs
    shape = condition.shape + (1,) * (op.output.rank - condition.rank)
    return b.op(Kind.SELECT_V2, b.reshape(condition, shape), *choices, like=op.output)


@lowering(Kind.RESHAPE)
def scalar_by_reducing(op: Op, b: Builder) -> Tensor | None:
    """The largest of one element. It waits for its readers, whose lowerings may cancel it."""
    if op.output.rank or any(map(b.session.target.obstacle, op.output.readers)):
        return None
    require_only_moves(op)
    return b.reduce(Kind.REDUCE_MAX, op.input, range(op.input.rank), keep_dims=False)
