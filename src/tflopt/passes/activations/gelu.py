"""GELU, from its exact formula or its approximation by tanh."""

from math import pi, sqrt

import numpy as np

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.algebra import Reader, X, downstream, upstream
from tflopt.rewrite.polynomial import Poly, uniform

declare("fuse_gelu", "Turns a spelled-out GELU, with Erf or with TANH, into one operator.")
declare(
    "replace_with_fc_gelu_fc",
    "Recognizes a GELU whose constants were folded into the FULLY_CONNECTED layers around it.",
)

CUBIC_FACTOR = 0.044715
TANH_FACTOR = sqrt(2 / pi)

_SIGMOID = Poly.variable("sigmoid")
_GELU = X * (_SIGMOID + 1) * 0.5
_TANH_ARGUMENT = (X + X * X * X * CUBIC_FACTOR) * TANH_FACTOR


@rule("fuse_gelu", on=(Kind.CUSTOM, Kind.TANH), effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_gelu(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """x * (1 + erf(x / sqrt(2))) / 2, or the same with tanh of a cubic, times any number."""
    approximate = op.kind is Kind.TANH
    if not (approximate or _is_erf(op)) or op.output.dtype is not DType.FLOAT32:
        return None
    for x in upstream(op.input):
        reader = Reader({x: X, op.output: _SIGMOID})
        argument = _TANH_ARGUMENT if approximate else X * sqrt(0.5)
        if reader.is_formula(reader.read(op.input), argument) and (found := _result(op, reader)):
            result, factor = found
            y = b.op(Kind.GELU, x, approximate=approximate)
            y = y if factor == 1 else b.mul(y, factor)
            return {result: b.activate(y, _activation(result))}
    return None


@rule("replace_with_fc_gelu_fc", on=Kind.CUSTOM, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_gelu_between_layers(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """FC(x) * (1 + erf(FC'(x))), where FC' is FC / sqrt(2); the next layer takes the factor 2."""
    scaled = op.input.made_by(Kind.FULLY_CONNECTED) if _is_erf(op) else None
    if scaled is None or op.output.dtype is not DType.FLOAT32:
        return None
    for layer in scaled.input.readers:
        is_twin = layer.kind is scaled.kind and layer.options == scaled.options
        if not is_twin or layer.input is not scaled.input or not layer.is_plain:
            continue
        found = _result(op, Reader({layer.output: X, op.output: _SIGMOID}))
        if not found or not all(_is_scaled(layer.optional(i), scaled.optional(i)) for i in (1, 2)):
            continue
        result, factor = found
        y, last = b.op(Kind.GELU, layer.output), result.sole_reader
        if factor == 1:
            return {result: b.activate(y, _activation(result))}
        if last and _can_scale(last, result):
            weights = last.inputs[1].require_constant().scaled(factor, 0)
            return {last.output: b.clone(last, y, weights, *last.inputs[2:])}
        return {result: b.mul(y, factor, activation=_activation(result))}
    return None


def _result(sigmoid: Op, reader: Reader) -> tuple[Tensor, float] | None:
    """The tensor that holds the GELU, or else the first that holds a multiple, and the factor."""
    multiples = []
    for tensor in downstream(sigmoid.output):
        if (formula := reader.read_unclamped(tensor)) is None:
            continue
        if reader.is_formula(formula, _GELU):
            return tensor, 1
        factor = uniform(formula.factor_of(_GELU))
        if factor and reader.is_formula(formula, _GELU * factor):
            multiples.append((tensor, factor))
    return multiples[0] if multiples else None


def _activation(result: Tensor) -> str:
    assert result.producer
    return result.producer.activation


def _can_scale(layer: Op, x: Tensor) -> bool:
    """Whether the layer's weights can take a factor from its input."""
    is_layer = layer.kind is Kind.FULLY_CONNECTED and layer.is_plain and _activation(x) == "NONE"
    return is_layer and x not in layer.inputs[1:] and layer.inputs[1].constant is not None


def _is_erf(op: Op) -> bool:
    return op.custom_code in ("Erf", "FlexErf")


def _is_scaled(original: Tensor | None, scaled: Tensor | None) -> bool:
    if original is None or scaled is None:
        return original is scaled
    first, second = original.constant, scaled.constant
    if not (first and second) or first.shape != second.shape:
        return False
    tolerance = 1e-3 if second.dtype is DType.FLOAT16 else 2e-5
    wanted = first.real * sqrt(0.5)
    return bool(np.allclose(second.real, wanted, tolerance, 1e-7 * np.abs(wanted).max(initial=0)))
