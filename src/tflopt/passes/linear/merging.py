"""Two linear layers, side by side or in a row, as one."""

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Tensor
from tflopt.ops.kinds import LAYERS
from tflopt.ops.windows import windows_of
from tflopt.ops.work import multiply_accumulates
from tflopt.passes.affine.layers import Layer
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

declare("fuse_horizontal_fc_layers", "Makes one layer of the sum of two that read one input.")
declare("fuse_linear_layers", "Makes one layer of two in a row, where that is less work.")


@rule("fuse_horizontal_fc_layers", on=(Kind.ADD, Kind.SUB), effect=Effect.ROUNDING, fused=True)
def add_weights(op: Op, b: Builder) -> Tensor | None:
    """A x + B x is (A + B) x. A smaller filter goes in the middle of a larger one."""
    left, right = (x.made_by(*LAYERS) if x.sole_reader else None for x in op.inputs)
    if not (left and right and left.kind is right.kind and left.output.shape == right.output.shape):
        return None
    first, second = Layer(left), Layer(right)
    if first.x is not second.x or left.options != right.options:
        return None
    host = max(first, second, key=lambda layer: layer.filter.elements)
    sign = 1 if op.kind is Kind.ADD else -1
    total = _centred(first, host) + sign * _centred(second, host)
    bias = first.bias_values + sign * second.bias_values
    return host.rebuilt(
        b, weights=_stored(total, first, second), bias=bias, activation=op.activation
    )


@rule(
    "fuse_linear_layers",
    on=(Kind.CONV_2D, Kind.FULLY_CONNECTED),
    effect=Effect.ROUNDING,
    fused=True,
)
def multiply_weights(op: Op, b: Builder) -> Tensor | None:
    """B (A x) is (B A) x, if one of the two looks at one position only."""
    inner = op.input.made_by(Kind.CONV_2D, Kind.TRANSPOSE_CONV, Kind.FULLY_CONNECTED)
    if not (inner and op.input.sole_reader and op.input.dtype is DType.FLOAT32):
        return None
    first, second = Layer(inner), Layer(op)
    if first.groups != 1 or second.groups != 1 or second.filter.shape[-1] != first.channels:
        return None
    if _is_pointwise(op) and op.output.shape[:-1] == inner.output.shape[:-1]:
        host, work = first, multiply_accumulates(inner) * second.channels // first.channels
    elif _is_pointwise(inner) and first.x.shape[:-1] == op.input.shape[:-1]:
        host, work = second, multiply_accumulates(op) * first.filter.elements // first.channels**2
    else:
        return None
    if work >= multiply_accumulates(inner) + multiply_accumulates(op):
        raise Refusal("one layer would be more work than the two")
    if second.pads and first.bias_values.any():
        raise Refusal("the padding would not be shifted")
    early, late = _float_weights(first), _float_weights(second)
    product = late.reshape(-1, first.channels) @ early.reshape(first.channels, -1)
    weights = product.reshape(second.channels, *host.filter.static_shape[1:-1], -1)
    bias = (late @ first.bias_values).reshape(second.channels, -1).sum(1) + second.bias_values
    return host.rebuilt(
        b,
        x=first.x,
        weights=_stored(weights, first, second),
        bias=bias,
        shape=op.output.shape,
        activation=op.activation,
    )


def _is_pointwise(op: Op) -> bool:
    if op.kind is Kind.FULLY_CONNECTED:
        return True
    return op.kind is Kind.CONV_2D and all(w.size == w.stride == 1 for w in windows_of(op))


def _float_weights(layer: Layer) -> Array:
    if layer.weights.quant or not layer.weights.dtype.is_float:
        raise Refusal("the weights would have to be quantized again")
    return layer.weights.real


def _stored(values: Array, *sources: Layer) -> Constant:
    """In the more precise of their storage types."""
    widest = max((layer.weights for layer in sources), key=lambda weights: weights.stored.itemsize)
    return widest.with_real(values)


def _centred(layer: Layer, host: Layer) -> Array:
    margins = np.subtract(host.filter.static_shape, layer.filter.static_shape)
    if margins.any():
        is_same = (
            layer.op.options.get("padding") == "SAME" and layer.op.kind is not Kind.TRANSPOSE_CONV
        )
        # SAME puts half of its padding first, so windows of odd sizes share their centre.
        is_odd = all(size % 2 for one in (layer, host) for size in one.filter.static_shape[1:3])
        is_aligned = is_same and is_odd and all(w.stride == 1 for w in windows_of(layer.op))
        if not is_aligned or margins.min() < 0 or margins[0] or margins[-1]:
            raise Refusal("the filters do not line up")
    return np.pad(_float_weights(layer), [(margin // 2,) * 2 for margin in margins])
