"""Which rows of its operands an operator needs for some rows of its result."""

from typing import Any, NamedTuple

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, Constant, Dim, DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.kinds import SLICES
from tflopt.ops.operands import axis_option, pairs
from tflopt.ops.slices import ranges_of
from tflopt.ops.windows import Window, windows_of
from tflopt.rewrite import Builder
from tflopt.rewrite.match import only_moves

HEIGHT = 1
WINDOWED = (Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D)
LAYERS = (*WINDOWED, Kind.TRANSPOSE_CONV)

_SLICEABLE = (DType.FLOAT32, DType.INT8, DType.INT16)


class Rows(NamedTuple):
    """A range of a tensor's positions along one axis, for each of several stripes."""

    axis: int
    start: Array
    stop: Array

    def joined(self, other: "Rows") -> "Rows":
        if other.axis != self.axis:
            raise Refusal("a tensor would be cut along two axes")
        start, stop = np.minimum(self.start, other.start), np.maximum(self.stop, other.stop)
        return Rows(self.axis, start, stop)

    def share(self, tensor: Tensor) -> Array:
        """Each stripe's part of the whole."""
        return np.asarray((self.stop - self.start) / dims.fixed(tensor.shape[self.axis]))

    def within(self, tensor: Tensor) -> "Rows":
        """Without what lies in the padding."""
        size = dims.fixed(tensor.shape[self.axis])
        return Rows(self.axis, np.maximum(self.start, 0), np.minimum(self.stop, size))


def rows_read(op: Op, rows: Rows) -> dict[Tensor, Rows]:
    """They may reach into padding. Operands that are left out are needed whole."""
    if not op.is_plain or len(op.outputs) != 1 or not _is_image(op.output):
        raise Refusal("the result is not an image")
    read = _read(op, rows)
    if not read or not all(map(_is_image, read)):
        raise Refusal("an operand is not an image")
    return read


def _is_image(tensor: Tensor) -> bool:
    is_whole = tensor.is_constant or (tensor.quant and tensor.quant.per_axis) or not tensor.elements
    is_fixed = tensor.rank == 4 and dims.is_static(tensor.shape[1:])
    return is_fixed and tensor.dtype in _SLICEABLE and not is_whole


def _read(op: Op, rows: Rows) -> dict[Tensor, Rows]:
    axis, start, stop = rows
    if op.kind in WINDOWED and axis == HEIGHT and _has_exact_stripes(op):
        window, _ = windows_of(op)
        top, _ = window.pads(op.input.shape[HEIGHT])
        first, last = start * window.stride - top, (stop - 1) * window.stride - top
        return {op.input: Rows(axis, first, last + window.span)}
    if op.kind is Kind.PAD and only_moves(op) and op.inputs[1].is_literal:
        top = dims.fixed(pairs(op, 1)[axis][0])
        return {op.input: Rows(axis, start - top, stop - top)}
    if op.kind is Kind.TRANSPOSE_CONV and axis == HEIGHT and _spreads_without_gaps(op):
        window, _ = windows_of(op)
        top, _ = window.pads(op.output.shape[HEIGHT])
        first, last = (
            (start + top - window.size) // window.stride,
            (stop + top - 1) // window.stride,
        )
        return {op.inputs[2]: Rows(axis, first + 1, last + 1).within(op.inputs[2])}
    if op.kind in SLICES and (taken := _kept_axes(op)[axis]) and taken.step == 1:
        return {op.input: Rows(axis, start + taken.start, stop + taken.start)}
    if op.kind is Kind.TRANSPOSE and op.perm[axis]:
        return {op.input: Rows(op.perm[axis], start, stop)}
    if op.kind is Kind.CONCATENATION and axis_option(op, 4) != axis:
        return dict.fromkeys(op.inputs, rows)
    if spec_of(op).elementwise:
        cut = (t for t in op.operands if t.rank >= 4 - axis and t.shape[axis - 4] != 1)
        return dict.fromkeys(cut, rows)
    raise Refusal("each row of the result may depend on every row")


def _has_exact_stripes(op: Op) -> bool:
    if op.kind is Kind.AVERAGE_POOL_2D:
        return not implicit_pads(op)  # Its padding does not count towards the average.
    if op.kind is Kind.MAX_POOL_2D:
        return only_moves(op)
    # Hybrid kernels quantize their input by its own range.
    return op.inputs[1].is_constant and op.inputs[1].dtype.is_float == op.output.dtype.is_float


def _spreads_without_gaps(op: Op) -> bool:
    """Whether a TRANSPOSE_CONV's result is a part of the one that VALID padding gives."""
    axes = zip(windows_of(op), op.inputs[2].shape[1:3], op.output.shape[1:3], strict=True)
    fits = (
        w.stride <= w.size and w.output_size(size) == given and size <= _spread(w, given)
        for w, given, size in axes
    )
    return _has_exact_stripes(op) and op.output.is_static and all(fits)


def _spread(window: Window, size: Dim) -> int:
    return (dims.fixed(size) - 1) * window.stride + window.size


def _kept_axes(op: Op) -> list[range | None]:
    ranges = ranges_of(op)
    sizes = tuple(
        len(part) if part else size for part, size in zip(ranges, op.input.shape, strict=True)
    )
    if sizes != op.output.shape or not only_moves(op):
        raise Refusal("the slice also reshapes or rescales")
    return ranges


def implicit_pads(op: Op) -> bool:
    """Whether its stripes need a PAD of their own."""
    if op.kind not in WINDOWED:
        return False
    axes = zip(windows_of(op), op.input.shape[1:3], strict=True)
    return any(any(window.pads(size)) for window, size in axes)


def stripe_of(op: Op, rows: Rows, parts: dict[Tensor, Tensor], b: Builder) -> Tensor:
    """One stripe's `rows` of the result. `parts` hold the rows read, less those in the padding."""
    read = rows_read(op, rows)
    if op.kind is Kind.TRANSPOSE_CONV:
        return _spread_stripe(op, rows, parts[op.inputs[2]], int(read[op.inputs[2]].start), b)
    if op.kind in SLICES:
        ranges = [None if axis == rows.axis else part for axis, part in enumerate(_kept_axes(op))]
        return b.slice(parts[op.input], ranges)
    if op.kind not in (*WINDOWED, Kind.PAD):
        return b.clone(op, *(parts.get(tensor, tensor) for tensor in op.inputs))
    x, (axis, start, stop) = parts[op.input], read[op.input]
    beyond = max(-int(start), 0), max(int(stop) - dims.fixed(op.input.shape[axis]), 0)
    if op.kind is Kind.PAD:
        amounts = [(dims.fixed(before), dims.fixed(after)) for before, after in pairs(op, 1)]
        return b.pad(x, [*amounts[:axis], beyond, *amounts[axis + 1 :]])
    amounts = [(0, 0), beyond, windows_of(op)[1].pads(op.input.shape[2]), (0, 0)]
    if op.kind is Kind.MAX_POOL_2D and np.any(amounts):
        x = b.op(Kind.PADV2, x, np.array(amounts, np.int32), _lowest(x))
    else:
        x = b.pad(x, amounts)
    return b.clone(op, x, *op.inputs[1:], padding="VALID")


def _spread_stripe(op: Op, rows: Rows, x: Tensor, first: int, b: Builder) -> Tensor:
    """Spreads the rows from `first` on without padding, and crops the result."""
    (down, across), (batch, height, width, channels) = windows_of(op), op.output.static_shape
    shape = [batch, _spread(down, x.shape[1]), _spread(across, x.shape[2]), channels]
    spread = b.clone(op, shape, op.inputs[1], x, *op.inputs[3:], padding="VALID")
    top, left = down.pads(height)[0] - first * down.stride, across.pads(width)[0]
    kept = range(int(rows.start) + top, int(rows.stop) + top)
    return b.slice(spread, [None, kept, range(left, left + width), None])


def _lowest(like: Tensor) -> Constant:
    kind: Any = np.dtype(like.dtype.numpy)
    lowest = np.finfo(kind).min if like.dtype.is_float else np.iinfo(kind).min
    return Constant(np.array(lowest, kind), like.dtype, like.quant)
