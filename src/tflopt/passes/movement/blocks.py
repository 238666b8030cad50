"""DEPTH_TO_SPACE and SPACE_TO_DEPTH, spelled as transposes or as strided slices."""

from itertools import product
from math import isqrt

import numpy as np

from tflopt.ir import DType, Kind, Op, Shape, Tensor, dims
from tflopt.ir.perms import NCHW_TO_NHWC, permute
from tflopt.ir.views import View
from tflopt.ops.slices import ranges_of
from tflopt.passes.movement.moves import MOVES, sources_of
from tflopt.passes.slicing.pieces import everything
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.match import only_moves

declare("fuse_depth_to_space", "Recognizes DEPTH_TO_SPACE and SPACE_TO_DEPTH.")

_TYPES = (DType.FLOAT32, DType.INT8, DType.UINT8)


@rule("fuse_depth_to_space", on=MOVES)
def recognize_block_transpose(op: Op, b: Builder) -> Tensor | None:
    """Reshapes and a TRANSPOSE that trade channels for square blocks, or the reverse."""
    y = op.output
    if y.rank != 4 or y.dtype not in _TYPES:
        return None
    for x, view in sources_of(y):
        if x.rank == 4 and not view.keeps_order:
            if block := _block_size(x.shape, view):
                return b.op(Kind.DEPTH_TO_SPACE, x, block_size=block)
            if block := _block_size(y.shape, view.inverse(x.shape)):
                return b.op(Kind.SPACE_TO_DEPTH, x, block_size=block)
    return None


def _block_size(deep: Shape, view: View) -> int | None:
    """That of the DEPTH_TO_SPACE which gives this view."""
    (batch, height, width, depth), channels = deep, view.shape[3]
    block = isqrt(dims.hint(depth) // dims.hint(channels))
    if view.shape != (batch, height * block, width * block, channels):
        return None
    blocks = View.transposing((batch, height, width, block, block, channels), (0, 1, 3, 2, 4, 5))
    return block if blocks.order == view.order else None


@rule("fuse_depth_to_space", on=Kind.CONCATENATION)
def recognize_interleaved_slices(op: Op, b: Builder) -> Tensor | None:
    """Each position of a block as a strided slice, joined along the channels row by row."""
    found = _space_to_depth(op, (0, 1, 2, 3), b)
    return found[0] if found and found[1] == sorted(found[1]) else None


@rule("fuse_depth_to_space", on=Kind.CONCATENATION, stage=Stage.LOWER)
def transpose_interleaved_slices(op: Op, b: Builder) -> Tensor | None:
    """Joined column by column, as when Swin merges patches, the slices are one TRANSPOSE."""
    found, block = _space_to_depth(op, (0, 1, 2, 3), b), isqrt(len(op.inputs))
    if not found or found[1] != np.arange(block * block).reshape(block, -1).T.ravel().tolist():
        return None
    x, (batch, height, width, _) = _cut_from(op.input)[0], op.output.shape
    blocks = View.transposing((batch, height, block, width, block, x.shape[3]), (0, 1, 3, 4, 2, 5))
    return b.view(x, blocks._replace(shape=op.output.shape))


@rule(
    "fuse_depth_to_space", on=Kind.CONV_2D, fused=True, effect=Effect.ROUNDING, stage=Stage.LAYOUT
)
def reorder_filter_for_slices(op: Op, b: Builder) -> Tensor | None:
    """Before a convolution the slices may be in any order, or NCHW: the filter makes up for it."""
    pad = op.input.made_by(Kind.PAD)
    joined = pad.input if pad else op.input
    turn = joined.made_by(Kind.TRANSPOSE)
    concat = (turn.input if turn else joined).made_by(Kind.CONCATENATION)
    if not concat or (turn and turn.perm != NCHW_TO_NHWC):
        return None
    inner = (op.input, joined, concat.output)
    if op.inputs[1].shape[3] != joined.shape[3] or not all(t.sole_reader for t in inner):
        return None
    found = _space_to_depth(concat, turn.perm if turn else (0, 1, 2, 3), b)
    if not found or op.input.shape[3] != joined.shape[3]:
        return None
    x, places = found
    channels = np.arange(dims.fixed(x.shape[3])).reshape(len(places), -1)[np.argsort(places)]
    weights = op.inputs[1].require_constant().take(channels.reshape(-1), 3)
    return b.clone(op, b.clone(pad, x, pad.inputs[1]) if pad else x, weights, *op.inputs[2:])


def _space_to_depth(
    concat: Op, to_nhwc: tuple[int, ...], b: Builder
) -> tuple[Tensor, list[int]] | None:
    """A SPACE_TO_DEPTH of what the parts are cut from, and each part's place in it."""
    y, block = concat.output, isqrt(len(concat.inputs))
    if y.rank != 4 or block < 2 or y.dtype not in _TYPES or not only_moves(concat):
        return None
    parts = [_cut_from(part) for part in concat.inputs]
    x = parts[0][0]
    if concat.options["axis"] % 4 != to_nhwc[3] or any(source is not x for source, _ in parts):
        return None
    batch, height, width, depth = permute(everything(x), to_nhwc)
    if not height or not width or len(height) % block or len(width) % block:
        return None
    offsets = product(range(block), repeat=2)
    wanted: list[tuple[range | None, ...]] = [
        (batch, height[down::block], width[across::block], depth) for down, across in offsets
    ]
    taken = [permute(ranges, to_nhwc) for _, ranges in parts]
    if len(taken) != len(wanted) or set(taken) != set(wanted):
        return None
    result = b.op(Kind.SPACE_TO_DEPTH, b.transpose(x, to_nhwc), block_size=block)
    return result, [wanted.index(ranges) for ranges in taken]


def _cut_from(part: Tensor, depth: int = 2) -> tuple[Tensor, list[range | None]]:
    """The source of up to `depth` slices in a row, and the positions that they take."""
    op = part.made_by(Kind.STRIDED_SLICE)
    if (
        not op
        or not depth
        or not only_moves(op)
        or op.options["new_axis_mask"]
        or op.input.rank != 4
    ):
        return part, everything(part)
    source, outer = _cut_from(op.input, depth - 1)
    return source, [
        range(old[new[0]], old[new[-1]] + old.step * new.step, old.step * new.step)
        if old and new
        else new
        for old, new in zip(outer, ranges_of(op), strict=True)
    ]
