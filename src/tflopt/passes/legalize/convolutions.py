"""Convolutions with one of their options moved into an operator beside them."""

import numpy as np

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.windows import windows_of
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Effect


@lowering(Kind.CONV_2D, fused=True)
def skip_pixels_exactly(op: Op, b: Builder) -> Tensor | None:
    """A hybrid layer takes its input's scale from the skipped pixels too."""
    return None if is_hybrid(op) else skip_pixels_first(op, b)


@lowering(Kind.CONV_2D, Effect.ROUNDING, fused=True)
def skip_pixels_first(op: Op, b: Builder) -> Tensor | None:
    """A 1x1 filter never sees the pixels between its strides."""
    windows = windows_of(op)
    if any(window.size > 1 for window in windows) or all(w.stride == 1 for w in windows):
        return None
    sizes = zip(op.input.shape[1:3], windows, strict=True)
    kept = [range(0, dims.fixed(size), window.stride) for size, window in sizes]
    x = b.slice(op.input, [None, *kept, None])
    return b.clone(op, x, *op.inputs[1:], stride_h=1, stride_w=1)


@lowering(Kind.DEPTHWISE_CONV_2D, fused=True)
def repeat_channels_first(op: Op, b: Builder) -> Tensor | None:
    """Each filter then has a channel of its own."""
    channels, filters = (dims.fixed(tensor.shape[3]) for tensor in op.inputs[:2])
    if channels == filters:
        return None
    sources = np.arange(channels, dtype=np.int32).repeat(filters // channels)
    x = b.op(Kind.GATHER, op.input, sources, axis=3)
    return b.clone(op, x, *op.inputs[1:], depth_multiplier=1)


@lowering(Kind.TRANSPOSE_CONV)
def crop_last(op: Op, b: Builder) -> Tensor | None:
    """SAME is VALID without its border."""
    if op.options["padding"] != "SAME":
        return None
    shape, kept = list(op.output.static_shape), []
    for axis, window in enumerate(windows_of(op), 1):
        start = window.pads(shape[axis])[0]
        kept.append(range(start, start + shape[axis]))
        reach = (dims.fixed(op.inputs[2].shape[axis]) - 1) * window.stride + window.size
        shape[axis] = max(reach, shape[axis])
    whole = b.clone(op, shape, *op.inputs[1:], padding="VALID")
    return b.slice(whole, [None, *kept, None])
