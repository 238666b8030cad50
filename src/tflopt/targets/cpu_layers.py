"""The cost model's part for convolutions, matrix products and pools, in nanoseconds."""

from math import ceil

from tflopt.ir import DType, Kind, Op, dims
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.windows import windows_of
from tflopt.ops.work import multiply_accumulates

DEPTHWISE_TAPS = (4, 9, 25)
"""The sizes of XNNPACK's depthwise kernels. A larger filter runs as a convolution per channel."""

_MAC = 0.02
_STRIDED_TRANSPOSE_MAC = 0.07
_WEIGHT_BYTE = 0.06
"""A network's weights seldom stay in the cache from one call to the next."""
_NARROW_LANES = 10
"""What the kernel for up to 8 output channels costs, in lanes of the one for 16."""
_FLOAT_STORE = 0.15
_INTEGER_TAP = 0.14
_INTEGER_STORE = 0.35
_QUANTIZED_ROW = 25.0
_DEPTHWISE_MAC = 0.055
_DEPTHWISE_PIXEL = 5.0
_CHANNELWISE_MAC = {False: 0.55, True: 2.4}
"""By whether the layer is quantized."""

_BUILT_IN_MAC = 0.12
_BUILT_IN_INTEGER_MAC = 0.2
_BUILT_IN_INT16_MAC = 0.6
_BUILT_IN_INT16_STORE = 12.0

_POOL_TAPS = 9
_POOL_PASS = {False: 0.55, True: 0.2}
_BUILT_IN_POOL_TAP = 0.3


def layer_cost(op: Op, falls_back: bool) -> float:
    macs, is_integer = multiply_accumulates(op), op.output.quant is not None
    if op.output.dtype is DType.INT16:
        return macs * _BUILT_IN_INT16_MAC + op.output.elements * _BUILT_IN_INT16_STORE
    if falls_back:
        return macs * (_BUILT_IN_INTEGER_MAC if is_integer or is_hybrid(op) else _BUILT_IN_MAC)
    channels = dims.hints(op.output.shape)[-1]
    rows = op.output.elements / channels
    if op.kind is Kind.DEPTHWISE_CONV_2D:
        return _depthwise_cost(op, rows, channels)
    weights, depth_per_row = op.inputs[1], macs / op.output.elements
    depth = dims.hints(weights.shape)[-1] if spec_of(op).weights else depth_per_row
    groups = dims.hints(op.input.shape)[-1] // depth if op.kind is Kind.CONV_2D else 1
    if is_integer or is_hybrid(op):
        each = depth_per_row / depth * (_rounded_up(depth, 8) * _MAC + _INTEGER_TAP)
        row = groups * _rounded_up(channels / groups, 8) * (each + _INTEGER_STORE)
        row += _QUANTIZED_ROW * (is_hybrid(op) and depth == depth_per_row)
    elif op.kind is Kind.TRANSPOSE_CONV and any(w.stride > 1 for w in windows_of(op)):
        row = _rounded_up(channels, 16) * (depth_per_row * _STRIDED_TRANSPOSE_MAC + _FLOAT_STORE)
    else:
        narrowest = _NARROW_LANES if groups == 1 else _CHANNELWISE_MAC[False] / _MAC
        lanes = _rounded_up(channels / groups, 16) if channels > 8 * groups else narrowest
        row = groups * lanes * (depth_per_row * _MAC + _FLOAT_STORE)
    return rows * row + weights.nbytes * _WEIGHT_BYTE


def _depthwise_cost(op: Op, pixels: float, channels: int) -> float:
    taps = op.inputs[1].elements // channels
    if taps > DEPTHWISE_TAPS[-1] or channels != op.input.shape[-1]:
        return pixels * channels * taps * _CHANNELWISE_MAC[op.output.quant is not None]
    kernel = min(size for size in DEPTHWISE_TAPS if size >= taps)
    return pixels * (_rounded_up(channels, 8) * kernel * _DEPTHWISE_MAC + _DEPTHWISE_PIXEL)


def pool_cost(op: Op, falls_back: bool) -> float:
    height, width = windows_of(op)
    taps = height.size * width.size
    if falls_back:
        return op.output.elements * (taps * _BUILT_IN_POOL_TAP + 3)
    return op.output.elements * ceil(taps / _POOL_TAPS) * _POOL_PASS[op.output.quant is not None]


def _rounded_up(count: float, lanes: int) -> int:
    return ceil(count / lanes) * lanes
