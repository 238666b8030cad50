"""Winograd's F(4,3): four outputs of a 3-tap filter from six products in place of twelve.

It works along one axis. Where that pays, it then applies to its own products along the other.
"""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import Any

import numpy as np

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops.windows import Window, windows_of
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import (
    DILATIONS,
    SPATIAL_AXES,
    STRIDES,
    framed,
    is_float,
    is_grouped,
    zeros,
)
from tflopt.rewrite import Builder, declare

declare("use_winograd", "Halves the products of a wide 3-tap convolution, for twice the weights.")

_TILE = 4
_FEWEST_WEIGHTS = 3000
"""Smaller filters are not worth pricing."""

# For each product: its first position in the tile of six, the step, and the taps from there.
# No more than four taps each, which is XNNPACK's smallest depthwise kernel.
_INPUT_TRANSFORM = (
    (0, 2, (4, -5, 1)),
    (1, 1, (-4, -4, 1, 1)),
    (1, 1, (4, -4, -1, 1)),
    (1, 1, (-2, -1, 2, 1)),
    (1, 1, (2, -1, -2, 1)),
    (1, 2, (4, -5, 1)),
)
_FILTER_TRANSFORM = (
    np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
)
_SHARED_BY_ALL_OUTPUTS = 1
_LARGEST_WEIGHT = 2.0**64  # One sum that overflows makes a whole tile NaN.


@cpu_rule("use_winograd", on=Kind.CONV_2D)
def winograd(op: Op, b: Builder) -> Iterator[Tensor]:
    """Depthwise input transforms, six thinner convolutions, and sums that interleave."""
    weights = op.inputs[1]
    # Float16 storage cannot hold the transformed weights closely enough.
    if not (is_float(op) and weights.is_literal) or is_grouped(op):
        return
    windows = dict(zip(SPATIAL_AXES, windows_of(op), strict=True))
    axes = [axis for axis, window in windows.items() if window[:3] == (3, 1, 1)]
    if axes and weights.elements >= _FEWEST_WEIGHTS:
        if not (np.abs(weights.require_constant().real) < _LARGEST_WEIGHT).all():
            return
        products = list(_products(b, op, axes[0], windows[axes[0]]))
        yield _interleaved(b, _outputs(b, products, op.activation), axes[0], op.output)


def _products(b: Builder, op: Op, axis: int, window: Window) -> Iterator[Tensor]:
    filters = np.moveaxis(op.inputs[1].require_constant().real, axis, 0)
    tiles = ceil(dims.fixed(op.output.shape[axis]) / _TILE)
    start = -window.pads(op.input.shape[axis])[0]
    for index, (first, step, taps) in enumerate(_INPUT_TRANSFORM):
        data = _transformed(b, op.input, axis, start + first, tiles, step, taps)
        mixed = np.tensordot(_FILTER_TRANSFORM[index].astype(np.float32), filters, 1)
        has_bias = index == _SHARED_BY_ALL_OUTPUTS
        bias = op.inputs[2] if has_bias else zeros(op.output.shape[-1])
        yield b.clone(op, data, np.expand_dims(mixed, axis), bias, activation="NONE")


def _transformed(
    b: Builder, x: Tensor, axis: int, start: int, tiles: int, step: int, taps: Sequence[int]
) -> Tensor:
    """For each tile, a weighted sum of the rows or columns from `start` on."""
    frame = [range(dims.fixed(x.shape[each])) for each in SPATIAL_AXES]
    stop = start + (tiles - 1) * _TILE + (len(taps) - 1) * step + 1
    # Positions that no further window fits into need no slice.
    size = len(frame[axis - 1])
    frame[axis - 1] = range(start, size if stop <= size < stop + _TILE else stop)
    channels = dims.fixed(x.shape[-1])
    weights = np.expand_dims(np.outer(taps, np.ones(channels)).astype(np.float32), (0, 3 - axis))
    options: dict[str, Any] = {STRIDES[axis]: _TILE, DILATIONS[axis]: step}
    return b.op(Kind.DEPTHWISE_CONV_2D, framed(b, x, *frame), weights, zeros(channels), **options)


def _outputs(b: Builder, m: Sequence[Tensor], activation: str) -> list[Tensor]:
    near_sum, near_difference = b.add(m[1], m[2]), b.sub(m[1], m[2])
    far_sum, far_difference = b.add(m[3], m[4]), b.sub(m[3], m[4])
    halves = [
        (b.add(m[0], near_sum), far_sum),
        (near_difference, b.mul(far_difference, 2)),
        (near_sum, b.mul(far_sum, 4)),
        (b.add(m[5], near_difference), b.mul(far_difference, 8)),
    ]
    return [b.add(near, far, activation=activation) for near, far in halves]


def _interleaved(b: Builder, outputs: Sequence[Tensor], axis: int, like: Tensor) -> Tensor:
    shape = list(outputs[0].shape)
    shape[axis] *= _TILE
    whole = b.reshape(b.concat(outputs, axis + 1), shape)
    return b.slice_axis(whole, axis, range(dims.fixed(like.shape[axis])))
