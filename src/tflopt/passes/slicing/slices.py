"""Slices of slices and of layers, and splits in their plainest form."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops.kinds import SLICES, SPLITS
from tflopt.ops.operands import split_axis
from tflopt.ops.slices import index_of
from tflopt.passes.convolutions.channels import with_output_channels
from tflopt.passes.slicing.pads import PADS, Padding
from tflopt.passes.slicing.pieces import Ranges, everything, pieces_of
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.match import only_moves

declare("fuse_slices", "Merges slices in a row, and drops the work that a slice throws away.")
declare("substitute_splitv_to_split", "Turns a SPLIT_V into equal parts into SPLIT.")

_SPLIT_TYPES = (DType.FLOAT32, DType.INT8, DType.UINT8, DType.INT16, DType.INT32)


@rule("fuse_slices", on=SLICES)
def merge_slices(op: Op, b: Builder) -> Tensor | None:
    """A slice of a slice is a slice."""
    inner = op.input.made_by(*SLICES)
    if not inner:
        return None
    source, ranges = pieces_of(inner)[inner.output]
    outer = pieces_of(op)[op.output].ranges
    if not inner.output.sole_reader and not _dies_at_no_cost(inner, ranges, outer):
        raise Refusal("the first slice has another reader")
    firsts, seconds, merged = iter(ranges), iter(outer), []
    for part in index_of(inner):
        if part is None:  # A new axis.
            next(seconds)
        else:
            merged.append(_within(next(firsts), next(seconds) if isinstance(part, slice) else None))
    return b.reshape(b.slice(source, merged), op.output.shape)


def _dies_at_no_cost(inner: Op, first: Ranges, second: Ranges) -> bool:
    """Whether each reader will read the source, and this one needs no slower or further kernel."""
    if inner.input.rank != inner.output.rank or (_is_strided(first) and not _is_strided(second)):
        return False
    return not inner.output.is_output and all(op.kind in SLICES for op in inner.output.readers)


def _is_strided(ranges: Ranges) -> bool:
    return any(part and len(part) > 1 and part.step != 1 for part in ranges)


def _within(first: range | None, second: range | None) -> range | None:
    if first is None or second is None:
        return first or second
    if not second:
        raise Refusal("the slice is empty")
    step = first.step * second.step
    return range(first[second[0]], first[second[-1]] + step, step)


@rule("fuse_slices", on=SLICES)
def slice_off_padding(op: Op, b: Builder) -> Tensor | None:
    """A slice that keeps none of the padding reads what was padded."""
    pad = op.input.made_by(*PADS)
    if not pad:
        return None
    ranges: Ranges = []
    axes = pieces_of(op)[op.output].ranges, Padding.of(pad).amounts, everything(pad.input)
    for part, (before, after), data in zip(*axes, strict=True):
        if part and data and part[0] - before in data and part[-1] - before in data:
            ranges.append(range(part.start - before, part.stop - before, part.step))
        elif part is None and before == after == 0:
            ranges.append(None)
        else:
            return None
    return b.reshape(b.slice(pad.input, ranges), op.output.shape)


@rule("fuse_slices", on=SLICES)
def slice_filter(op: Op, b: Builder) -> Tensor | None:
    """A layer need not compute the channels that a slice drops."""
    layer = op.input.made_by(Kind.CONV_2D, Kind.FULLY_CONNECTED, fused=True)
    if not layer:
        return None
    *others, channels = ranges = pieces_of(op)[op.output].ranges
    whole = everything(op.input)
    if not channels or ranges == whole or others != whole[:-1]:
        return None
    return b.reshape(with_output_channels(layer, channels, b), op.output.shape)


@rule("fuse_slices", on=SPLITS)
def slice_the_one_part(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """A split of which one part is read is a slice."""
    used = [tensor for tensor in op.outputs if tensor.is_output or tensor.readers]
    if len(used) != 1 or op.output.rank > 4:
        return None
    return {used[0]: b.slice(*pieces_of(op)[used[0]])}


@rule("fuse_slices", on=Kind.STRIDED_SLICE)
def unpack_rows(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """Slices that between them take each position of an axis are one UNPACK."""
    x, first = op.input, _row_taken(op)
    if not first or first[1] != 0 or x.dtype not in _SPLIT_TYPES or x.sizes is not None:
        return None
    axis, count = first[0], dims.fixed(x.shape[first[0]])
    taken = {_row_taken(reader): reader.output for reader in x.readers if reader.inputs[0] is x}
    if count < 3 or x.is_constant or any((axis, row) not in taken for row in range(count)):
        return None
    b.position = min(reader.position for reader in x.readers)
    rows = b.multi_op(Kind.UNPACK, x, axis=axis, num=count)
    return {taken[axis, position]: row for position, row in enumerate(rows)}


def _row_taken(op: Op) -> tuple[int, int] | None:
    """The axis and the position, if a slice drops that one axis and keeps all of the others."""
    if op.kind is not Kind.STRIDED_SLICE or not op.is_plain or op.output.rank != op.input.rank - 1:
        return None
    ranges, whole = pieces_of(op)[op.output].ranges, everything(op.input)
    cut = [(axis, part) for axis, part in enumerate(ranges) if part and part != whole[axis]]
    return (cut[0][0], cut[0][1][0]) if len(cut) == 1 and len(cut[0][1]) == 1 else None


@rule("substitute_splitv_to_split", on=Kind.SPLIT_V)
def split_evenly(op: Op, b: Builder) -> tuple[Tensor, ...] | None:
    """Equal parts need no list of sizes, and XNNPACK takes only SPLIT."""
    if op.input.dtype not in _SPLIT_TYPES or not only_moves(op):
        return None
    if any(tensor.shape != op.output.shape for tensor in op.outputs):
        return None
    return b.multi_op(Kind.SPLIT, split_axis(op), op.input, num_splits=len(op.outputs))
