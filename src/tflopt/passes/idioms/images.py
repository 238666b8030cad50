"""Upsampling, transposed convolutions and pooling in their plainest form."""

from collections.abc import Iterator

import numpy as np

from tflopt.ir import Dim, DType, Kind, Op, Tensor, dims
from tflopt.ops.kinds import RESHAPES, SLICES
from tflopt.ops.operands import axis_option
from tflopt.ops.slices import ranges_of
from tflopt.ops.windows import windows_of
from tflopt.passes.affine.layers import Layer
from tflopt.passes.cpu.layers import SPATIAL_AXES, border_of, framed
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.match import only_moves

declare("fuse_upsampling", "Turns repeated rows and columns into RESIZE_NEAREST_NEIGHBOR.")
declare("simplify_unstrided_tconv", "Turns a TRANSPOSE_CONV of stride 1 into a CONV_2D.")
declare("pool_before_activation", "Applies a rising activation after a MAX_POOL_2D, to less data.")

_REPEATING = (Kind.TILE, Kind.BROADCAST_TO, Kind.GATHER)
_RISING = (Kind.LEAKY_RELU, Kind.PRELU, Kind.ELU, Kind.LOGISTIC, Kind.TANH)
_LONGEST_UPSAMPLING = 6


@rule("fuse_upsampling", on=(*RESHAPES, Kind.GATHER), stage=Stage.LOWER)
def recognize_upsampling(op: Op, b: Builder) -> Tensor | None:
    """TILE, BROADCAST_TO or GATHER along the height and the width, with any reshapes between."""
    x = y = op.output
    if y.rank != 4 or not (y.quant or y.dtype is DType.FLOAT32):
        return None
    batch, height, width, depth = y.shape
    for _ in range(_LONGEST_UPSAMPLING):
        step = x.made_by(*RESHAPES, *_REPEATING)
        if not (step and only_moves(step)):
            return None
        for block, copies in _repeats(step):
            if block == depth and width % copies == 0:
                width //= copies
            elif block == width * depth and height % copies == 0:
                height //= copies
            else:
                return None
        x = step.input
        if height != y.shape[1] and width != y.shape[2] and height * width != 1:
            reshape = x.made_by(*RESHAPES)
            small = b.reshape(
                reshape.input if reshape and only_moves(reshape) else x,
                (batch, height, width, depth),
            )
            size = [dims.fixed(y.shape[axis]) for axis in SPATIAL_AXES]
            # Kernels find pixels in floats. From their centres, no rounding changes the choice.
            is_exact = dims.fixed(y.elements // small.elements).bit_count() == 1
            return b.op(Kind.RESIZE_NEAREST_NEIGHBOR, small, size, half_pixel_centers=not is_exact)
    return None


def _repeats(op: Op) -> Iterator[tuple[Dim, int]]:
    """How many elements each repeated block has, and its copies. No elements: it is no repeat."""
    shape = op.output.shape
    if op.kind is Kind.GATHER:
        axis, indices = axis_option(op, op.input.rank), op.inputs[1].constant
        if not indices or op.options["batch_dims"] or len(indices.shape) != 1:
            yield 0, 1
            return
        size = dims.fixed(op.input.shape[axis])
        copies = max(indices.shape[0] // max(size, 1), 1)
        is_repeat = np.array_equal(indices.stored, np.arange(size).repeat(copies))
        yield dims.element_count(shape[axis + 1 :]) if is_repeat else 0, copies
    elif op.kind in _REPEATING:
        before = (1,) * (len(shape) - op.input.rank) + op.input.shape
        for axis, (old, new) in enumerate(zip(before, shape, strict=True)):
            if old != new:
                yield dims.element_count(shape[axis + 1 :]) * old, dims.fixed(new // old) or 1


@rule("simplify_unstrided_tconv", on=Kind.TRANSPOSE_CONV, fused=True, effect=Effect.ROUNDING)
def convolve_with_flipped_filter(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """A pad before it and a crop after it become the convolution's padding."""
    windows = windows_of(op)
    if any(window.stride != 1 for window in windows):
        return None
    layer, (y, kept) = Layer(op), _cropped(op.output)
    if layer.is_hybrid or layer.groups != 1 or (y.quant and not layer.bias):
        return None
    is_padded_freely = all(w.size == 1 or (w.padding == "SAME" and w.size % 2) for w in windows)
    if not (is_padded_freely or y is not op.output or border_of(layer.x)):
        return None
    weights, frame = layer.weights, []
    for axis, window, part in zip(SPATIAL_AXES, windows, kept, strict=True):
        if window.output_size(op.output.shape[axis]) != layer.x.shape[axis]:
            return None
        crop = window.pads(op.output.shape[axis])[0]
        frame.append(range(part.start + crop - window.size + 1, part.stop + crop))
        weights = weights.take(range(window.size)[::-1], axis)
    bias = layer.bias or np.zeros(layer.channels, np.float32)
    options = {k: v for k, v in op.options.items() if k in ("activation", "quantized_bias_type")}
    x = framed(b, layer.x, *frame)
    return {y: b.op(Kind.CONV_2D, x, weights, bias, like=y, padding="VALID", **options)}


def _cropped(y: Tensor) -> tuple[Tensor, list[range]]:
    """The part of an image that is used, and its rows and columns."""
    crop = y.sole_reader
    is_slice = crop and crop.kind in SLICES and crop.is_plain and only_moves(crop)
    if crop and is_slice and crop.output.rank == 4:
        batch, *parts, channels = ranges_of(crop)
        kept = [part for part in parts if part and part.step == 1]
        is_whole = all(
            p is None or p == range(dims.fixed(n))
            for p, n in zip((batch, channels), y.shape[::3], strict=True)
        )
        if is_whole and crop.output.shape == (y.shape[0], *map(len, kept), y.shape[3]):
            return crop.output, kept
    return y, [range(dims.fixed(y.shape[axis])) for axis in SPATIAL_AXES]


@rule("pool_before_activation", on=Kind.MAX_POOL_2D, effect=Effect.ROUNDING, stage=Stage.LAYOUT)
def pool_first(op: Op, b: Builder) -> Tensor | None:
    """A function that never falls has its largest result at the largest input."""
    function = op.input.made_by(*_RISING)
    if not (function and op.input.sole_reader and only_moves(op)):
        return None
    x = function.input
    if op.output.elements >= x.elements or x.shape != op.input.shape:
        return None
    if function.kind is Kind.PRELU:
        slopes = function.inputs[1].require_constant()
        if slopes.real.min() < 0 or set(slopes.shape[:-1]) - {1}:
            return None
    elif function.options.get("alpha", 0) < 0:
        return None
    return b.clone(function, b.clone(op, x, like=x), *function.inputs[1:])
