"""Roots and powers on the cheapest operator that computes them."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.passes.activations.steps import require_rounding_only
from tflopt.rewrite import Builder, Effect, declare, rule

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
    require_rounding_only(root.input, op.output, lambda v: v**-0.5, above=0)
    return b.op(Kind.RSQRT, root.input, like=op.output)


@rule("transform_sqrt_div_to_rsqrt_mul", on=Kind.DIV, fused=True, effect=Effect.ROUNDING)
def multiply_by_rsqrt(op: Op, b: Builder) -> Tensor | None:
    """Multiplying is cheaper than dividing."""
    root = op.inputs[1].made_by(Kind.SQRT)
    if root is None or op.output.dtype is not DType.FLOAT32:
        return None
    inverse = b.op(Kind.RSQRT, root.input)
    is_reciprocal = op.input.scalar == 1 and inverse.shape == op.output.shape
    return b.activate(inverse if is_reciprocal else b.mul(op.input, inverse), op.activation)


@rule("simplify_pow", on=Kind.POW, effect=Effect.ROUNDING)
def simplify_pow(op: Op, b: Builder) -> Tensor | None:
    """XNNPACK and Micro have no POW."""
    x, exponent = op.inputs
    return power(b, x, exponent.scalar) if x.dtype is DType.FLOAT32 else None


def power(b: Builder, x: Tensor, exponent: float | None) -> Tensor | None:
    match exponent:
        case 1:
            return x
        case 2:
            return b.mul(x, x)
        case 3:
            return b.mul(b.mul(x, x), x)
        case 4:
            return b.mul(square := b.mul(x, x), square)
        case 0.5:
            return b.op(Kind.SQRT, x)
        case -0.5:
            return b.op(Kind.RSQRT, x)
        case -1:
            return b.op(Kind.DIV, 1.0, x)
    return None
