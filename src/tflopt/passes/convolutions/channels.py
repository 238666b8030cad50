"""Picks and reorders a layer's channels in its weights."""

from collections.abc import Sequence

from tflopt.ir import Constant, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.rewrite import Builder, Refusal
from tflopt.rewrite.staging import Operand

DENSE_LAYERS = (Kind.CONV_2D, Kind.TRANSPOSE_CONV, Kind.FULLY_CONNECTED)
"""Each output channel has its own row of the filter, with a weight for each input channel."""


def with_output_channels(layer: Op, channels: Sequence[int], b: Builder) -> Tensor:
    """The layer, computing only these channels, in this order."""
    if not layer.output.sole_reader:
        raise Refusal("the layer has another reader")
    if not 0 < len(channels) <= layer.output.shape[-1]:
        raise Refusal("the layer would compute more channels")
    quant = layer.inputs[1].quant
    if quant and quant.per_axis and is_hybrid(layer):
        kept = quant.take(channels).scales
        if kept.min() == kept.max() and quant.scales.min() < quant.scales.max():
            raise Refusal("with a single scale, the kernel would quantize its input differently")
    weights = spec_of(layer).weights
    assert weights
    operands: list[Operand] = list(layer.inputs)
    operands[weights.filter] = _dense_filter(layer).take(channels, 0)
    if bias := layer.optional(weights.bias):
        operands[weights.bias] = bias.require_constant().reshape([-1]).take(channels, 0)
    if layer.kind is Kind.TRANSPOSE_CONV:
        operands[0] = [*layer.output.static_shape[:-1], len(channels)]
    return b.clone(layer, *operands)


def with_input_channels(layer: Op, x: Tensor, columns: Sequence[int], b: Builder) -> Tensor:
    """The layer on `x`, whose channels meet these columns of the filter."""
    operands: list[Operand] = list(layer.inputs)
    operands[2 if layer.kind is Kind.TRANSPOSE_CONV else 0] = x
    operands[1] = _dense_filter(layer).take(columns, -1)
    return b.clone(layer, *operands, shape=layer.output.shape)


def _dense_filter(layer: Op) -> Constant:
    (x,), weights = spec_of(layer).data_of(layer), layer.inputs[1]
    if (weights.shape[:1], weights.shape[-1:]) != (layer.output.shape[-1:], x.shape[-1:]):
        raise Refusal("the layer is grouped, or flattens its input")
    if layer.options.get("weights_format", "DEFAULT") != "DEFAULT":
        raise Refusal("the weights are shuffled")
    if weights.made_by(Kind.DENSIFY) or (weights.dtype.bits or 0) < 8:
        raise Refusal("the weights are sparse or packed")
    return weights.require_constant()
