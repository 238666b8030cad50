"""Decides whether one quantized operator can stand for several, by trying the inputs."""

from collections.abc import Callable

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, Kind, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops import spec_of, values
from tflopt.ops.spec import Evaluator
from tflopt.rewrite.match import only_moves

_MOST_LEVELS = 1 << 16
_MOST_VALUES = 1 << 22
_FINE_STEPS = 4
"""What 16-bit results may move by: a 64th of an 8-bit step."""
_ON_REAL_VALUES: dict[Kind, Evaluator] = {
    Kind.DIV: lambda _, a, b: a / np.where(b == 0, 1e-20, b),
    Kind.SELECT: values.applying(np.where),
}


def require_rounding_only(
    x: Tensor, result: Tensor, function: Callable[[Array], Array], above: float = -np.inf
) -> None:
    """Refuses unless `function` stays within a step of the operators between the two tensors.

    Each of those rounds and clamps to its own range, which a formula does not show. Only
    inputs `above` a bound count.
    """
    if not (x.quant and result.quant):
        return
    low, high = x.dtype.limits
    width = function(np.ones((1,) * x.rank, np.float32)).size
    if high - low >= _MOST_LEVELS or (high - low) * width > _MOST_VALUES:
        raise Refusal("there are too many quantized values to compare")
    allowed = 1 if x.dtype.bits == 8 else _FINE_STEPS
    for stride in (255, 1):  # A few values are enough for most refusals.
        levels = x.quant.dequantize(np.arange(low, high + 1, stride))
        inputs = levels[levels > above].reshape(-1, *(1,) * x.rank)
        results = _evaluate(result, {x: inputs}), function(inputs)
        before, after = (result.quant.quantize(v, result.dtype).astype(int) for v in results)
        if np.abs(before - after).max(initial=0) > allowed:
            raise Refusal("the inner tensors round or clamp by more than the result does")


def _evaluate(tensor: Tensor, known: dict[Tensor, Array]) -> Array:
    if constant := tensor.constant:
        return constant.real if constant.uniform is None else np.array(constant.uniform)
    if tensor not in known:
        op = tensor.producer
        evaluate = op and (_ON_REAL_VALUES.get(op.kind) or spec_of(op).evaluate)
        if not (op and evaluate):
            raise Refusal("an operator's quantized result is unknown")
        if spec_of(op).copies and not only_moves(op):
            raise Refusal("kernels compare or copy integers that have different scales")
        real = np.asarray(evaluate(op, *(_evaluate(operand, known) for operand in op.inputs)))
        if quant := tensor.quant:
            clamped = np.clip(real, *CLAMPS[op.activation])
            real = quant.dequantize(quant.quantize(clamped, tensor.dtype))
        known[tensor] = real
    return known[tensor]
