"""Roots and powers on the cheapest operator that computes them."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.passes.activations.steps import require_rounding_only
from tflopt.passes.legalize.formulas import power_by_products
from tflopt.passes.norms.formula import SMALLEST_RADICAND
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.match import with_constant

declare("fuse_rsqrt", "Turns 1 / SQRT(x) into RSQRT(x).")
declare("transform_sqrt_div_to_rsqrt_mul", "Turns a / SQRT(x) into a * RSQRT(x).")
declare("simplify_pow", "Turns a POW with a small constant exponent into cheaper operators.")


@rule("fuse_rsqrt", on=Kind.DIV, effect=Effect.ROUNDING)
def fuse_rsqrt(op: Op, b: Builder) -> Tensor | None:
    """Float or quantized."""
    root, one = op.inputs[1].made_by(Kind.SQRT), op.input.constant
    if not (root and one) or one.uniform is None or root.input.dtype is not op.output.dtype:
        return None
    if abs(one.uniform - 1) > (one.quant.scale / 2 if one.quant else 0):
        return None
    _require_no_zero(root.input, b)
    require_rounding_only(root.input, op.output, lambda v: v**-0.5, above=0)
    return b.op(Kind.RSQRT, root.input, like=op.output)


@rule("transform_sqrt_div_to_rsqrt_mul", on=Kind.DIV, fused=True, effect=Effect.ROUNDING)
def multiply_by_rsqrt(op: Op, b: Builder) -> Tensor | None:
    """Multiplying is cheaper than dividing."""
    root = op.inputs[1].made_by(Kind.SQRT)
    if root is None or op.output.dtype is not DType.FLOAT32:
        return None
    _require_no_zero(root.input, b)
    inverse = b.op(Kind.RSQRT, root.input)
    is_reciprocal = op.input.scalar == 1 and inverse.shape == op.output.shape
    return b.activate(inverse if is_reciprocal else b.mul(op.input, inverse), op.activation)


@rule("simplify_pow", on=Kind.POW, effect=Effect.ROUNDING)
def simplify_pow(op: Op, b: Builder) -> Tensor | None:
    """Whole and half exponents. XNNPACK and Micro have no POW."""
    is_plain = op.input.dtype is DType.FLOAT32 and op.input.shape == op.output.shape
    return power_by_products(op, b) if is_plain else None


def _require_no_zero(radicand: Tensor, b: Builder) -> None:
    """XNNPACK's RSQRT of 0 is NaN, where a division gives infinity."""
    guard = radicand.made_by(Kind.ADD, Kind.MAXIMUM)
    _, epsilon = (with_constant(guard) if guard else None) or (None, None)
    if not (b.named or radicand.quant or (epsilon and epsilon.real.min() >= SMALLEST_RADICAND)):
        raise Refusal("no epsilon keeps the root's argument from 0")
