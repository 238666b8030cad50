"""LiteRT's GPU accelerator stores channels in fours, and computes on the spare ones too.

They start as zeros. Once a division has made them NaN, they spoil every sum over the channels.
"""

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.targets.kernels import Ban, kinds_named

SUMMING = "CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL SUM MEAN"

_CARRYING = kinds_named(
    """AVERAGE_POOL_2D CONCATENATION DEPTHWISE_CONV_2D MEAN MIRROR_PAD PAD PADV2 RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR SLICE STRIDED_SLICE SUM TRANSPOSE"""
)
_CLAMPING = kinds_named("RELU RELU6 RELU_N1_TO_1 TANH")
_FARTHEST = 32  # Keeps the cost linear in a long residual chain.


def _may_be_zero(x: Tensor) -> bool:
    """In its spare channels. A single constant is added to those too."""
    while root := x.made_by(Kind.SQRT):
        x = root.input
    if shift := x.made_by(Kind.ADD, Kind.MAXIMUM):
        return not any(t.elements == 1 and (t.scalar or 0) > 0 for t in shift.inputs)
    return not x.made_by(Kind.EXP, Kind.LOGISTIC)


def _divides_by_spares(op: Op) -> bool:
    if op.kind not in (Kind.DIV, Kind.LOG, Kind.RSQRT):
        return False
    x = op.inputs[-1]
    is_single = x.is_constant and x.elements == 1
    return not is_single and x.shape[-1:] == op.output.shape[-1:] and _may_be_zero(x)


def _sums_spoilt_spares(op: Op) -> bool:
    x = spec_of(op).data_of(op)[0]
    if x.rank < 2 or not dims.hint(x.shape[-1]) % 4:
        return False
    if spec_of(op).reduces and x.rank - 1 not in op.axes(1, x.rank):
        return False
    found = [x]
    for tensor in found:
        maker = tensor.producer
        if not maker or tensor.quant or maker.activation != "NONE" or maker.kind in _CLAMPING:
            continue
        if _divides_by_spares(maker):
            return True
        if len(found) < _FARTHEST and (spec_of(maker).elementwise or maker.kind in _CARRYING):
            alike = (t for t in spec_of(maker).data_of(maker) if t.shape[-1:] == x.shape[-1:])
            found += [t for t in alike if t not in found]
    return False


SPOILT = Ban(SUMMING, "it adds spare channels that a division has spoilt", _sums_spoilt_spares)
