"""MaxPoolWithArgmax in built-in operators."""

import numpy as np

from tflopt.ir import Array, DType, Kind, Op, Tensor, dims
from tflopt.ops.attributes import attributes
from tflopt.ops.custom import EQUALS, as_builtin
from tflopt.ops.windows import Window, windows_of
from tflopt.rewrite import Builder, Refusal


def max_pool_with_argmax(op: Op, b: Builder) -> list[Tensor]:
    """The index is that of a window's first maximum, in the flattened image or batch."""
    pool, x = as_builtin(op, EQUALS["MaxPool"]), op.input
    if x.dtype is not DType.FLOAT32 or x.rank != 4:
        raise Refusal("only FLOAT32 images are pooled")
    if x.elements > DType.INT32.limits[1]:
        raise Refusal("the indices do not fit INT32")
    height, width, channels = map(dims.fixed, x.shape[1:])
    rows, columns = map(_positions, windows_of(pool), (height, width))
    tap = _best_tap(x, rows, columns, b)

    # Where each tap lies from its window's corner, and where each window's corner lies.
    down, across = np.divmod(np.arange(rows.shape[1] * columns.shape[1]), columns.shape[1])
    row_part = _offsets(tap, down, rows[:, :1, None], width * channels, b)
    column_part = _offsets(tap, across, columns[:, :1], channels, b)
    origins = np.arange(channels)
    if attributes(op).get("include_batch_in_index"):
        images = np.arange(dims.fixed(x.shape[0])).reshape(-1, 1, 1, 1)
        origins = origins + images * (height * width * channels)
    index = b.add(b.add(row_part, column_part), origins)
    if op.outputs[1].dtype is not DType.INT32:
        index = b.op(Kind.CAST, index, like=op.outputs[1])
    return [b.op(Kind.MAX_POOL_2D, x, **pool.options), index]


def _positions(window: Window, size: int) -> Array:
    """For each window along an axis, the positions of its taps. Some may lie outside."""
    starts = np.arange(dims.fixed(window.output_size(size))) * window.stride - window.pads(size)[0]
    return np.asarray(starts[:, None] + np.arange(window.size))


def _best_tap(x: Tensor, rows: Array, columns: Array, b: Builder) -> Tensor:
    """Taps outside the image repeat its edge, which keeps both the maximum and which is first."""
    batch, channels = x.shape[0], x.shape[3]
    for axis, positions in ((1, rows), (2, columns)):
        size = dims.fixed(x.shape[axis])
        inside = positions.clip(0, size - 1).reshape(-1).astype(np.int32)
        if not np.array_equal(inside, np.arange(size)):
            x = b.op(Kind.GATHER, x, inside, axis=axis)
    (high, taps_high), (wide, taps_wide) = rows.shape, columns.shape
    strips = b.reshape(x, (batch * high, taps_high, wide, taps_wide * channels))
    by_window = b.transpose(strips, (0, 2, 1, 3))
    taps = b.reshape(by_window, (batch * high * wide, taps_high * taps_wide, channels))
    return b.reshape(b.op(Kind.ARG_MAX, taps, 1), (batch, high, wide, channels))


def _offsets(tap: Tensor, within: Array, corners: Array, stride: int, b: Builder) -> Tensor:
    steps = b.op(Kind.GATHER, (within * stride).astype(np.int32), tap)
    clamp = "RELU" if corners.min() < 0 else "NONE"  # onert has no MAXIMUM for integers.
    return b.op(Kind.ADD, steps, (corners * stride).astype(np.int32), activation=clamp)
