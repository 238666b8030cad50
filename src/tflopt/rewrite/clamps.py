"""The range of values that a tensor lets through, for rules that drop or merge one."""

from tflopt.errors import Refusal
from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.op import CLAMPS

Bounds = tuple[float, float]

CLAMP_BOUNDS = {Kind[name]: bounds for name, bounds in CLAMPS.items() if name != "NONE"} | {
    Kind.RELU_0_TO_1: (0.0, 1.0)
}
"""The operators that only clamp."""


def intersect(first: Bounds, second: Bounds) -> Bounds:
    return max(first[0], second[0]), min(first[1], second[1])


def activation_with(bounds: Bounds) -> str:
    for name, clamp in CLAMPS.items():
        if clamp == bounds:
            return name
    raise Refusal(f"no fused activation clamps to {list(bounds)}")


def representable(tensor: Tensor) -> Bounds:
    """Quantization clamps too."""
    return tensor.quant.real_range(tensor.dtype) if tensor.quant else CLAMPS["NONE"]


def needed_activation(op: Op) -> str:
    """Its fused activation, or NONE where the result's quantized range clamps as much."""
    if op.output.quant is None:
        return op.activation
    (low, high), (least, most) = CLAMPS[op.activation], representable(op.output)
    slack = op.output.quant.scale * 0.49
    return "NONE" if low - slack <= least and most <= high + slack else op.activation


def require_redundant_clamp(dropped: Bounds, kept: Bounds, step: float) -> None:
    """Refuses unless `kept` alone gives what `dropped` and then `kept` give, to within `step`."""
    slack = step * (1 + 1e-4)  # Scales are rounded to float32.
    if kept[0] < dropped[0] - slack or kept[1] > dropped[1] + slack:
        raise Refusal("the inner tensor's range clamps values that the result would keep")
