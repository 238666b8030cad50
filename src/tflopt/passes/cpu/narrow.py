"""Convolutions with too few output channels to fill a kernel's vector lanes."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from tflopt.ir import Array, Kind, Op, Tensor, dims
from tflopt.ops.windows import Window, windows_of
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import bias_of, framed, gathered, is_grouped, positions, reach_of
from tflopt.rewrite import Builder, declare

declare(
    "widen_narrow_conv", "Lets a convolution with few channels compute several columns at once."
)

_LANES = 16


@cpu_rule("widen_narrow_conv", on=(Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D))
def compute_several_columns(op: Op, b: Builder) -> Iterator[Tensor]:
    """Shifted copies of the filter become further channels, and a RESHAPE puts them in place."""
    is_depthwise, channels = op.kind is Kind.DEPTHWISE_CONV_2D, dims.fixed(op.output.shape[-1])
    if dims.fixed(op.input.shape[-1] if is_depthwise else channels) > _LANES // 2:
        return
    if is_depthwise or not is_grouped(op):
        index = positions(op.inputs[1].require_constant())
        index = _as_dense(index, dims.fixed(op.input.shape[-1])) if is_depthwise else index
        most = min(max(_LANES // channels, 1), dims.fixed(op.output.shape[2]))
        for count in range(1 if is_depthwise else 2, most + 1):
            yield _widened(b, op, index, count)


def _as_dense(index: Array, depth: int) -> Array:
    """A depthwise filter as a full one."""
    channels = index.shape[-1]
    is_read = np.arange(channels)[:, None] // (channels // depth) == np.arange(depth)
    return np.where(is_read[:, None, None, :], index.transpose(3, 1, 2, 0), -1)


def _widened(b: Builder, op: Op, index: Array, count: int) -> Tensor:
    height, width = windows_of(op)
    batch, rows, columns, channels = op.output.shape[0], *map(dims.fixed, op.output.shape[1:])
    groups = ceil(columns / count)
    reach = reach_of(width, op.input.shape[2])
    reach = range(reach.start, reach.stop + (groups * count - columns) * width.stride)
    sources = np.tile(np.arange(channels), count)
    wide = b.op(
        Kind.CONV_2D,
        framed(b, op.input, reach_of(height, op.input.shape[1]), reach),
        gathered(op.inputs[1].require_constant(), _shifted(index, width, count), sources),
        bias_of(op).take(sources, 0),
        like=op.output,
        stride_h=height.stride,
        stride_w=width.stride * count,
        dilation_h_factor=height.dilation,
        activation=op.activation,
    )
    return b.slice_axis(b.reshape(wide, (batch, rows, groups * count, channels)), 2, range(columns))


def _shifted(index: Array, window: Window, count: int) -> Array:
    channels, height, _, depth = index.shape
    copies = np.full(
        (count, channels, height, (count - 1) * window.stride + window.span, depth), -1
    )
    for copy in range(count):
        start = copy * window.stride
        copies[copy, :, :, start : start + window.span : window.dilation] = index
    return copies.reshape(-1, *copies.shape[2:])
