"""Removes the rounding that quantization-aware training leaves in a float model."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.rewrite import Builder, Effect, declare, rule

declare("remove_fakequant", "Bypasses every FAKE_QUANT, with its rounding and clamping.")
declare("remove_quantdequant", "Bypasses every QUANTIZE that a DEQUANTIZE undoes.")
declare("remove_qdq_for_mpo", "Drops the first of two QUANTIZE, DEQUANTIZE pairs after a product.")


@rule("remove_fakequant", on=Kind.FAKE_QUANT, effect=Effect.LOSSY)
def bypass_fake_quant(op: Op, b: Builder) -> Tensor:
    """Its readers get the unrounded values."""
    return op.input


@rule("remove_quantdequant", on=Kind.DEQUANTIZE, effect=Effect.LOSSY)
def bypass_round_trip(op: Op, b: Builder) -> Tensor | None:
    """Its readers get the values from before the QUANTIZE."""
    if not (inner := op.input.made_by(Kind.QUANTIZE)):
        return None
    return b.clone(op, inner.input) if inner.input.quant else inner.input


@rule("remove_qdq_for_mpo", on=Kind.QUANTIZE, effect=Effect.LOSSY)
def drop_first_round_trip(op: Op, b: Builder) -> Tensor | None:
    """Mixed-precision models round the result of FULLY_CONNECTED or BATCH_MATMUL twice."""
    middle = op.input.made_by(Kind.DEQUANTIZE)
    first = middle.input.made_by(Kind.QUANTIZE) if middle else None
    if not first or first.input.quant:
        return None
    is_pair = any(reader.kind is Kind.DEQUANTIZE for reader in op.output.readers)
    product = first.input.made_by(Kind.FULLY_CONNECTED, Kind.BATCH_MATMUL, fused=True)
    return b.clone(op, first.input) if is_pair and product else None
