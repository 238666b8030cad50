"""Operators for which the target has no kernel of their type."""

from collections.abc import Sequence

from tflopt.ir import DType, Kind, Op, Quant, Tensor
from tflopt.ops import kinds_where, spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.kinds import LAYERS
from tflopt.passes.cpu.in_float import dequantized, has_float_twin, in_float
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Effect

# These work on the stored integers, or convert them.
_ON_STEPS = (
    Kind.BITWISE_XOR, Kind.CAST, Kind.DEQUANTIZE, Kind.FLOOR_DIV, Kind.FLOOR_MOD, Kind.NEG,
    Kind.ONE_HOT, Kind.QUANTIZE, Kind.RIGHT_SHIFT, Kind.SHAPE, Kind.RANK, Kind.SCATTER_ND,
    Kind.UNIDIRECTIONAL_SEQUENCE_LSTM, Kind.EMBEDDING_LOOKUP, Kind.ZEROS_LIKE,
)  # fmt: skip
_ON_VALUES = [kind for kind in kinds_where(lambda spec: spec.shape) if kind not in _ON_STEPS]
_TO_SIGNED = 128


@lowering(LAYERS, Effect.ROUNDING, fused=True)
def dequantize_weights(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """A hybrid layer becomes a float one."""
    return in_float(b, op, {}) if is_hybrid(op) and has_float_twin(op) else None


@lowering(_ON_VALUES, Effect.ROUNDING, fused=True, last_resort=True)
def through_float(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """DEQUANTIZE, the float operator, QUANTIZE."""
    data = dict.fromkeys(spec_of(op).data_of(op))
    if not (all(tensor.quant for tensor in data) and has_float_twin(op)):
        return None
    floats = {tensor: dequantized(b, tensor) for tensor in data}
    if not all(tensor.quant for tensor in op.outputs):
        return b.multi_clone(op, *(floats.get(tensor, tensor) for tensor in op.inputs))
    results = zip(in_float(b, op, floats), op.outputs, strict=True)
    return [b.op(Kind.QUANTIZE, real, like=old) for real, old in results]


@lowering(Kind.QUANTIZE, Effect.ROUNDING)
def quantize_through_int8(op: Op, b: Builder) -> Tensor | None:
    """UINT8 is INT8 with another zero point."""
    unsigned = op.output if op.output.dtype is DType.UINT8 else op.input
    if unsigned.dtype is not DType.UINT8 or not unsigned.quant:
        return None
    signed = DType.INT8, Quant(unsigned.quant.scale, unsigned.quant.zero_point - _TO_SIGNED)
    return b.clone(op, b.op(Kind.QUANTIZE, op.input, like=signed))


@lowering(Kind.CAST)
def cast_by_dequantizing(op: Op, b: Builder) -> Tensor | None:
    """A RESHAPE copies the bytes to a tensor whose scale is 1."""
    x = op.input
    if x.dtype is not DType.UINT8 or x.quant or op.output.dtype is not DType.FLOAT32:
        return None
    return b.op(Kind.DEQUANTIZE, b.op(Kind.RESHAPE, x, x.static_shape, like=(x.dtype, Quant(1))))


@lowering(Kind.FLOOR_DIV)
def floor_by_truncating(op: Op, b: Builder) -> Tensor | None:
    """DIV rounds integers towards zero, which is one too high if it leaves a negative rest."""
    x, divisor = op.inputs
    if x.dtype is not DType.INT32 or (divisor.scalar or 0) <= 0:
        return None
    quotient = b.op(Kind.DIV, x, divisor)
    return b.sub(quotient, b.op(Kind.CAST, b.op(Kind.LESS, x, b.mul(quotient, divisor)), like=x))


@lowering(Kind.FLOOR_MOD)
def rest_by_dividing(op: Op, b: Builder) -> Tensor | None:
    x, divisor = op.inputs
    return (
        b.sub(x, b.mul(b.op(Kind.FLOOR_DIV, x, divisor), divisor))
        if x.dtype is DType.INT32
        else None
    )
