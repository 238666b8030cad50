"""What the rewrites of convolutions share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.windows import Window, windows_of
from tflopt.rewrite import Builder, Refusal
from tflopt.rewrite.match import only_moves

SPATIAL_AXES = (1, 2)
STRIDES = {1: "stride_h", 2: "stride_w"}
DILATIONS = {1: "dilation_h_factor", 2: "dilation_w_factor"}


def is_float(op: Op) -> bool:
    """Whether it computes in float32 alone, which a hybrid layer does not."""
    return all(t.dtype is DType.FLOAT32 for t in (*op.inputs[1:2], op.output))


def is_pointwise(op: Op) -> bool:
    """Whether it is a layer that maps each position's channels on their own."""
    if op.kind is Kind.FULLY_CONNECTED:
        return op.input.shape[:-1] == op.output.shape[:-1]
    return op.kind is Kind.CONV_2D and all(w.size == w.stride == 1 for w in windows_of(op))


def is_grouped(op: Op) -> bool:
    return spec_of(op).data_of(op)[0].shape[-1] != op.inputs[1].shape[-1]


def reach_of(window: Window, size: dims.Dim) -> range:
    """The input positions that a window covers. Those outside the input are padding."""
    start = -window.pads(size)[0]
    return range(
        start, start + dims.fixed(window.output_size(size) - 1) * window.stride + window.span
    )


def border_of(x: Tensor) -> Op | None:
    """The PAD that put zeros around this image. It is free only right before one convolution."""
    pad = x.made_by(Kind.PAD)
    is_spatial = pad and x.rank == 4 and pad.input.shape[::3] == x.shape[::3]
    return pad if pad and is_spatial and pad.inputs[1].is_literal and only_moves(pad) else None


def framed(b: Builder, x: Tensor, rows: range, columns: range) -> Tensor:
    """These rows and columns of an image that is surrounded by zeros."""
    if pad := border_of(x):
        (top, _), (left, _) = np.reshape(pad.ints(1), (4, 2))[1:3].tolist()
        rows, columns = (range(r.start - n, r.stop - n) for r, n in ((rows, top), (columns, left)))
        x = pad.input
    sizes = [dims.fixed(x.shape[axis]) for axis in SPATIAL_AXES]
    frame = list(zip((rows, columns), sizes, strict=True))
    inside = [range(max(part.start, 0), min(part.stop, size)) for part, size in frame]
    amounts = [(max(-part.start, 0), max(part.stop - size, 0)) for part, size in frame]
    return b.pad(b.slice(x, [None, *inside, None]), [(0, 0), *amounts, (0, 0)])


def gathered(weights: Constant, index: Array, channels: Sequence[int] | Array) -> Constant:
    """A filter with its output channels first, picked by flat positions; -1 gives a zero.

    `channels` says which old output channel each new one is.
    """
    quant = weights.quant
    if quant and quant.per_axis:
        quant = quant.take(channels).on_axis(0)
    zero = quant.zero_points.reshape(-1, *[1] * (index.ndim - 1)) if quant else 0
    stored = np.where(index < 0, zero, weights.stored.reshape(-1)[index])
    return replace(weights, stored=stored.astype(weights.stored.dtype), quant=quant)


def positions(weights: Constant) -> Array:
    """The flat position of each element, to be rearranged for `gathered`."""
    return np.arange(weights.stored.size, dtype=np.int32).reshape(weights.shape)


def bias_of(op: Op) -> Constant:
    """A vector, although kernels take any shape. Zeros if it has none: a convolution needs one."""
    weights = spec_of(op).weights
    assert weights
    if bias := op.optional(weights.bias):
        return bias.require_constant().reshape([-1])
    if op.output.quant:
        raise Refusal("the quantized layer has no bias")
    return zeros(op.output.shape[-1])


def zeros(channels: dims.Dim) -> Constant:
    return Constant.of(np.zeros(dims.fixed(channels), np.float32))


def total(b: Builder, terms: Sequence[Tensor], activation: str = "NONE") -> Tensor:
    result = terms[0]
    for term in terms[1:]:
        result = b.add(result, term)
    return b.activate(result, activation)
