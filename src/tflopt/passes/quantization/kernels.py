"""DEQUANTIZE, a float operator and QUANTIZE become the operator on integers."""

from dataclasses import replace

import numpy as np

from tflopt.ir import Constant, DType, Kind, Op, Quant, Tensor
from tflopt.ops import Weights, spec_of
from tflopt.passes.quantization.requantize import requantized
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.staging import Operand
from tflopt.targets.cpu import Cpu

declare("use_quantized_kernels", "Runs an operator between DEQUANTIZE and QUANTIZE on integers.")

# XNNPACK has 8-bit kernels for these, so a level may take them.
_FAST = (
    Kind.RESHAPE, Kind.TRANSPOSE, Kind.SLICE, Kind.STRIDED_SLICE, Kind.PAD, Kind.CONCATENATION,
    Kind.MAX_POOL_2D, Kind.DEPTH_TO_SPACE, Kind.SPACE_TO_DEPTH, Kind.ADD, Kind.SUB, Kind.MUL,
    Kind.MEAN, Kind.LOGISTIC, Kind.TANH, Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D,
    Kind.TRANSPOSE_CONV, Kind.FULLY_CONNECTED,
)  # fmt: skip
_SLOW = (
    Kind.SQUEEZE, Kind.EXPAND_DIMS, Kind.GATHER, Kind.PACK, Kind.TILE, Kind.MIRROR_PAD,
    Kind.MAXIMUM, Kind.MINIMUM, Kind.REDUCE_MAX, Kind.REDUCE_MIN, Kind.RELU, Kind.RELU6,
    Kind.LEAKY_RELU, Kind.HARD_SWISH, Kind.ABS, Kind.SOFTMAX,
)  # fmt: skip

# The only INT8 results that these kernels write.
_FIXED_RESULTS = {
    Kind.LOGISTIC: Quant(1 / 256, -128),
    Kind.SOFTMAX: Quant(1 / 256, -128),
    Kind.TANH: Quant(1 / 128, 0),
}
_HIGHEST_RANK = 4
_LARGEST_RESCALING = 128


@rule("use_quantized_kernels", on=Kind.QUANTIZE, effect=Effect.ROUNDING)
def use_quantized_kernel(op: Op, b: Builder) -> Tensor | None:
    """For INT8. A level does it only where XNNPACK has the integer kernel."""
    host = op.input.made_by(*_FAST, *(_SLOW if b.named else ()), fused=True)
    if not host or op.input.dtype is not DType.FLOAT32 or op.output.dtype is not DType.INT8:
        return None
    spec = spec_of(host)
    data = spec.data_of(host)
    if not all(map(_is_dequantized, data)) or all(tensor.is_constant for tensor in data):
        return None
    if op.input.sole_reader is not op:
        raise Refusal("the float result has another reader")
    if max(tensor.rank for tensor in (*data, op.output)) > _HIGHEST_RANK:
        raise Refusal("integer kernels do not take this rank")
    sources = {tensor: tensor.producer.input for tensor in data if tensor.producer}
    operands: list[Operand] = [sources.get(tensor, tensor) for tensor in host.inputs]
    first = sources[data[0]]
    if spec.weights:
        _use_integer_parameters(host, spec.weights, _quant(first), _quant(op.output), operands)
    elif spec.copies and any(source.quant != first.quant for source in sources.values()):
        raise Refusal("the operands' scales differ")
    elif not spec.copies:
        _require_rescalable(host, [_quant(sources[tensor]) for tensor in data], _quant(op.output))
    if spec.copies and host.activation != "NONE" and first.quant != op.output.quant:
        raise Refusal("the clamp would be rounded to another scale")
    like = first if spec.copies else op.output
    result = b.clone(host, *operands, like=like, shape=op.output.shape)
    cpu = Cpu(b.session.model, b.session.settings.limits)
    if not b.named and (reason := cpu.refusal(b.staged[-1])):
        raise Refusal(reason)
    return requantized(result, op.output, b)


def _is_dequantized(tensor: Tensor) -> bool:
    maker = tensor.made_by(Kind.DEQUANTIZE)
    return maker is not None and maker.input.dtype is DType.INT8


def _quant(tensor: Tensor) -> Quant:
    if not tensor.quant:
        raise Refusal("a tensor has no scale")
    return tensor.quant


def _require_rescalable(host: Op, operands: list[Quant], result: Quant) -> None:
    if _FIXED_RESULTS.get(host.kind, result) != result:
        raise Refusal(f"the integer {host.kind} writes another scale")
    scales = np.array([quant.scale for quant in operands])
    ratios = (scales.prod() if host.kind is Kind.MUL else scales) / result.scale
    if np.max(ratios) > _LARGEST_RESCALING or np.min(ratios) < _LARGEST_RESCALING**-2:
        raise Refusal("the scales are too far apart for the integer kernel")


def _use_integer_parameters(
    layer: Op, places: Weights, source: Quant, result: Quant, operands: list[Operand]
) -> None:
    """The weights must be stored as the kernel wants them. The bias is rounded to its scale."""
    weights = layer.inputs[places.filter].require_constant()
    quant = weights.quant
    if not (weights.dequantized and weights.dtype is DType.INT8 and quant):
        raise Refusal("the weights are not stored as INT8")
    is_per_output = not quant.per_axis or quant.axis == places.output_axis
    if not is_per_output or quant.zero_points.any() or weights.stored.min() == -128:
        raise Refusal("the weights are not symmetric for each output channel")
    product = Quant(quant.scales * source.scale)
    if product.scales.max() > result.scale:
        raise Refusal("the scales are too far apart for the integer kernel")
    operands[places.filter] = replace(weights, dequantized=False)
    if bias := layer.optional(places.bias):
        steps = product.steps(bias.require_constant().real)
        operands[places.bias] = replace(Constant.of(steps, DType.INT32), quant=product)
