"""ELU and SELU, from a selection between a line and an exponential."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.algebra import Reader, X, upstream
from tflopt.rewrite.polynomial import Poly, uniform

declare("fuse_elu", "Turns a spelled-out ELU or SELU into ELU, which XNNPACK has.")

_IS_ABOVE = {Kind.GREATER: True, Kind.GREATER_EQUAL: True, Kind.LESS: False, Kind.LESS_EQUAL: False}


@rule("fuse_elu", on=(Kind.SELECT, Kind.SELECT_V2), effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_elu(op: Op, b: Builder) -> Tensor | None:
    """s * x above 0, and a * (exp(x) - 1) below."""
    test = op.input.made_by(*_IS_ABOVE)
    if not test or op.output.dtype is not DType.FLOAT32 or test.inputs[1].scalar != 0:
        return None
    x = test.input
    above, below = op.inputs[1:] if _IS_ABOVE[test.kind] else op.inputs[:0:-1]
    exp = next(filter(None, (tensor.made_by(Kind.EXP) for tensor in upstream(below))), None)
    if not exp or exp.input is not x or x.shape != op.output.shape:
        return None
    slope, depth = _multiple_of(X, above, x), _multiple_of(X - Poly.of(1), below, exp.output)
    if not (slope and depth):
        return None
    y = b.op(Kind.ELU, x)
    if depth != slope:
        y = b.op(Kind.LEAKY_RELU, y, alpha=depth / slope)
    return y if slope == 1 else b.mul(y, slope)


def _multiple_of(formula: Poly, result: Tensor, argument: Tensor) -> float | None:
    """The number by which the result differs from the formula in its argument."""
    reader = Reader({argument: X})
    found = reader.read(result)
    (linear,) = X.terms
    if found is None or linear not in found.terms or not (factor := uniform(found.terms[linear])):
        return None
    return factor if reader.is_formula(found, formula * factor) else None
