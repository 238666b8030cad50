"""Convolutions that enlarge an image, as plain ones at the small size.

With a stride of 2, a transposed convolution makes each of the four positions in a 2x2 block of its
result from its own quarter of the taps. Those positions are called phases here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil

import numpy as np

from tflopt.ir import Array, Constant, Kind, Op, Tensor, dims
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.windows import windows_of
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import bias_of, framed, gathered, is_float, is_grouped, positions
from tflopt.rewrite import Builder, declare
from tflopt.targets.cpu_support import MOST_CONCATENATED

declare("substitute_tconv_to_conv", "Makes a TRANSPOSE_CONV a convolution and a DEPTH_TO_SPACE.")
declare("fuse_resize_with_conv", "Convolves the small image in place of its nearest-neighbor copy.")


@dataclass(frozen=True)
class _Axis:
    """Result position y is the sum over i of x[i] * filter[y + crop - i * stride]."""

    taps: int
    stride: int
    crop: int
    size: int


@cpu_rule("substitute_tconv_to_conv", on=Kind.TRANSPOSE_CONV)
def convolve_then_rearrange(op: Op, b: Builder) -> Iterator[Tensor]:
    """Each phase of the result is a convolution of the input."""
    x, axes = op.inputs[2], []
    for window, small, large in zip(
        windows_of(op), x.shape[1:3], op.output.shape[1:3], strict=True
    ):
        if window.output_size(large) != small:
            return
        axes.append(_Axis(window.size, window.stride, window.pads(large)[0], dims.fixed(large)))
    # A hybrid one quantizes its input in another way than a convolution does.
    if not is_grouped(op) and not is_hybrid(op):
        yield from _upsampled(b, op, x, op.inputs[1].require_constant(), axes)


@cpu_rule("fuse_resize_with_conv", on=Kind.CONV_2D)
def convolve_before_repeating(op: Op, b: Builder) -> Iterator[Tensor]:
    """Taps that read copies of one pixel are added up, which gives a transposed convolution."""
    resize = op.input.made_by(Kind.RESIZE_NEAREST_NEIGHBOR)
    if not resize or resize.options["align_corners"] or not is_float(op) or is_grouped(op):
        return
    weights, axes = op.inputs[1].require_constant(), []
    real = weights.real[:, ::-1, ::-1]
    for axis, window in enumerate(windows_of(op), 1):
        large = dims.fixed(op.input.shape[axis])
        factor, rest = divmod(large, dims.fixed(resize.input.shape[axis]))
        # The kernel finds its pixels in floats, which is exact only for a power of two.
        if rest or factor.bit_count() != 1 or window.stride != 1 or window.dilation != 1:
            return
        real = _smeared(real, axis, factor)
        crop = window.size - 1 - window.pads(large)[0]
        axes.append(_Axis(real.shape[axis], factor, crop, dims.fixed(op.output.shape[axis])))
    if not weights.quant:
        yield from _upsampled(b, op, resize.input, weights.with_real(real), axes)


def _smeared(weights: Array, axis: int, count: int) -> Array:
    """The sum of `count` copies, each one position further along `axis`."""
    size = weights.shape[axis]
    band = sum(np.eye(size + count - 1, size, -shift, np.float32) for shift in range(count))
    return np.moveaxis(np.tensordot(band, weights, (1, axis)), 0, axis)


def _upsampled(
    b: Builder, op: Op, x: Tensor, weights: Constant, axes: Sequence[_Axis]
) -> Iterator[Tensor]:
    """One convolution for all phases, which suits few channels, or one for each."""
    phases = list(product(*(range(axis.stride) for axis in axes)))
    wanted = [range(axis.size) for axis in axes]
    # The phases of the uncropped result all start at the same tap, so none needs further zeros.
    whole = [_Axis(a.taps, a.stride, 0, a.size + a.crop) for a in axes]
    cropped = [range(axis.crop, axis.crop + axis.size) for axis in axes]
    merged = _interleaved(b, _phases(b, op, x, weights, whole, phases), axes)
    yield b.slice(merged, [None, *cropped, None])
    if 1 < len(phases) <= MOST_CONCATENATED and all(axis.taps >= axis.stride for axis in axes):
        parts = [_phases(b, op, x, weights, axes, [phase]) for phase in phases]
        yield b.slice(_interleaved(b, b.concat(parts, 3), axes), [None, *wanted, None])


def _phases(
    b: Builder,
    op: Op,
    x: Tensor,
    weights: Constant,
    axes: Sequence[_Axis],
    phases: Sequence[tuple[int, ...]],
) -> Tensor:
    """A convolution whose channels are those of these phases, one after another."""
    frame, taps = [], []
    for axis, offsets in zip(axes, zip(*phases, strict=True), strict=True):
        # The distances in the input, from the block's own position, at which some tap reads.
        first = -((axis.taps - 1 - min(offsets) - axis.crop) // axis.stride)
        last = (max(offsets) + axis.crop) // axis.stride
        frame.append(range(first, last + ceil(axis.size / axis.stride)))
        read = np.array(offsets)[:, None] + axis.crop - np.arange(first, last + 1) * axis.stride
        taps.append(np.where((read >= 0) & (read < axis.taps), read, -1))
    table = np.pad(positions(weights), [(0, 0), (0, 1), (0, 1), (0, 0)], constant_values=-1)
    index = np.concatenate(
        [table[:, rows][:, :, columns] for rows, columns in zip(*taps, strict=True)]
    )
    sources = np.tile(np.arange(weights.shape[0]), len(phases))
    operands = framed(b, x, *frame), gathered(weights, index, sources), bias_of(op).take(sources, 0)
    return b.op(Kind.CONV_2D, *operands, like=op.output, activation=op.activation)


def _interleaved(b: Builder, x: Tensor, axes: Sequence[_Axis]) -> Tensor:
    """Moves the phases from the channels to their places in the image."""
    (batch, height, width, depth), (down, across) = x.shape, (axis.stride for axis in axes)
    if down == across > 1:
        return b.op(Kind.DEPTH_TO_SPACE, x, block_size=down)
    if down > 1 and width != 1:
        x = b.transpose(b.reshape(x, (batch * height, width, down, depth // down)), (0, 2, 1, 3))
    return b.reshape(x, (batch, height * down, width * across, depth // (down * across)))
