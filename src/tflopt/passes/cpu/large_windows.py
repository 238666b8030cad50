"""Windows that are larger than XNNPACK's fast kernels."""

from collections.abc import Iterator

from tflopt.ir import Kind, Op, Tensor
from tflopt.ops.windows import windows_of
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import SPATIAL_AXES, framed, is_float, reach_of, total, zeros
from tflopt.rewrite import Builder, Effect, declare
from tflopt.rewrite.match import only_moves
from tflopt.targets.cpu_layers import DEPTHWISE_TAPS

declare("split_large_depthwise", "Makes a depthwise filter of over 25 taps a sum of smaller ones.")
declare("split_large_pool", "Pools a large window along the height and then along the width.")


@cpu_rule("split_large_depthwise", on=Kind.DEPTHWISE_CONV_2D)
def split_depthwise(op: Op, b: Builder) -> Iterator[Tensor]:
    """Each band of the filter reads the input at its own offset, and the results are added."""
    height, width = windows_of(op)
    if is_float(op) and height.size * width.size > DEPTHWISE_TAPS[-1]:
        for axis, across in zip(SPATIAL_AXES, (width, height), strict=True):
            if band := DEPTHWISE_TAPS[-1] // across.size:
                yield total(b, list(_bands(b, op, axis, band)), op.activation)


def _bands(b: Builder, op: Op, axis: int, band: int) -> Iterator[Tensor]:
    windows, weights = windows_of(op), op.inputs[1].require_constant()
    frame = [reach_of(*pair) for pair in zip(windows, op.input.shape[1:3], strict=True)]
    window, whole = windows[axis - 1], frame[axis - 1]
    for first in range(0, window.size, band):
        taps = range(first, min(first + band, window.size))
        before, after = first * window.dilation, (window.size - taps.stop) * window.dilation
        frame[axis - 1] = range(whole.start + before, whole.stop - after)
        bias = zeros(op.output.shape[-1]) if first else op.inputs[2]
        data = framed(b, op.input, *frame)
        yield b.clone(op, data, weights.take(taps, axis), bias, padding="VALID", activation="NONE")


@cpu_rule("split_large_pool", on=Kind.MAX_POOL_2D, effect=Effect.EXACT)
def separate_pool(op: Op, b: Builder) -> Iterator[Tensor]:
    """The maximum of a rectangle is the maximum of its columns' maxima."""
    if only_moves(op) and all(window.size > 1 for window in windows_of(op)):
        columns = b.clone(op, op.input, filter_width=1, stride_w=1)
        yield b.clone(op, columns, filter_height=1, stride_h=1)
