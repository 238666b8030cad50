"""Folds the scales and shifts that come before layers into their weights and biases."""

from collections.abc import Iterator

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.ops.kinds import LAYERS
from tflopt.passes.affine import crossing
from tflopt.passes.affine.layers import Layer
from tflopt.passes.affine.maps import AFFINE_KINDS, LONGEST_PATH, Affine, affine_operand
from tflopt.passes.affine.quantized import relabelling
from tflopt.passes.affine.runs import LARGEST_SHIFT, Path, first_accepted
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.rewrite.match import with_constant

declare("fuse_batchnorm_into_next", "Folds constant scales and shifts into the layers after them.")
declare(
    "fuse_preactivation_batchnorm",
    "Folds a batch norm with RELU into the convolution before it, or its scale into those after.",
)
_ALIASES = ("fuse_add_to_fullyconnected_bias", "fuse_mul_to_fullyconnected_weights")
for _alias in _ALIASES:
    declare(_alias, "Another name for fuse_batchnorm_into_next.", named_only=True)

Folded = dict[Tensor, Tensor]

_HALF = np.finfo(np.float16)


@rule("fuse_batchnorm_into_next", *_ALIASES, on=AFFINE_KINDS, effect=Effect.ROUNDING)
def absorb_in_readers(op: Op, b: Builder) -> Folded | None:
    """Where only layers read the result, each takes it in. A shift needs them not to pad."""
    if not (affine_operand(op) and _only_layers_read(op.output)):
        return None

    def fold(run: Path) -> Folded:
        x, affine = _composed(run, b)
        return dict(_pushed(op.output, x, relabelling(run) if x.quant else affine, b))

    return first_accepted(fold, Path.ending_in(op))


@rule(
    "fuse_preactivation_batchnorm",
    "fuse_batchnorm_into_next",
    on=AFFINE_KINDS,
    effect=Effect.ROUNDING,
    fused=True,
)
def absorb_scale_past_shift(op: Op, b: Builder) -> Folded | None:
    """relu(x * s + t) is relu(x + t / s) * s for a positive s, and the layers after it take s."""
    if op.output.quant or not (affine_operand(op) and _only_layers_read(op.output)):
        return None
    run = Path.ending_in(op)[0]
    x, affine = _composed(run, b)
    if not affine.scales or (affine.shifts and len(run.ops) == 1):
        return None
    scale = Affine.of(x.rank, affine.scale)
    crossing.require_crosses_activation(op, scale)
    # Accelerators compute in float16. A named pass only has to stay within float32.
    limit = 1e20 if b.named else float(_HALF.max) / 4
    if not np.all(np.abs(affine.shift) < limit * np.abs(affine.scale)):
        raise Refusal("a scale is too close to zero")
    if affine.shifts:
        x = b.add(x, affine.shift / affine.scale, activation=op.activation)
    elif op.activation != "NONE":
        x = b.op(Kind[op.activation], x)
    return dict(_pushed(op.output, x, scale, b))


@rule("fuse_batchnorm_into_next", on=Kind.MUL, effect=Effect.ROUNDING, stage=Stage.LOWER)
def absorb_scale_of_gate(op: Op, b: Builder) -> Folded | None:
    """x * (g * s) is (x * g) * s, so the layers after a gate take its hard sigmoid's 1 / 6."""
    product, y = op.output.sole_reader, op.output
    if not (product and product.kind is Kind.MUL and product.is_plain) or y.quant:
        return None
    gate, scale = with_constant(op) or (y, None)
    is_bounded = (gate.producer and gate.producer.activation == "RELU6") or gate.made_by(Kind.RELU6)
    if not (scale and scale.uniform and is_bounded) or gate.shape != y.shape:
        return None
    is_simple = product.activation == "NONE" and product.inputs.count(y) == 1
    if not (is_simple and _only_layers_read(product.output)):
        return None
    x = b.clone(product, *(gate if t is y else t for t in product.inputs))
    return dict(_pushed(product.output, x, Affine.of(x.rank, np.array(scale.uniform)), b))


def _composed(run: Path, b: Builder) -> tuple[Tensor, Affine]:
    """The run's input and its map, both with the rank of its result."""
    x, shape = run.start, run.end.shape
    return b.reshape(x, shape), crossing.reshaped(run.affine, x.shape, shape)


def _is_layer_on(op: Op, x: Tensor) -> bool:
    is_layer = op.kind in LAYERS and op.is_plain
    return is_layer and spec_of(op).data_of(op) == [x] and op.inputs.count(x) == 1


def _only_layers_read(x: Tensor, depth: int = LONGEST_PATH) -> bool:
    return not x.is_output and all(
        _is_layer_on(op, x)
        or (depth and crossing.is_crossable(op, x) and _only_layers_read(op.output, depth - 1))
        for op in x.readers
    )


def _pushed(old: Tensor, x: Tensor, affine: Affine, b: Builder) -> Iterator[tuple[Tensor, Tensor]]:
    """New results for the layers that depend on `old`, which is `affine` of `x`."""
    for op in old.readers:
        if op.kind in LAYERS:
            yield op.output, _absorbed(Layer(op), x, affine, b)
        else:
            moved = crossing.moved_across(op, affine, forward=True)
            yield from _pushed(op.output, crossing.replayed(op, old, x, b), moved, b)


def _absorbed(layer: Layer, x: Tensor, affine: Affine, b: Builder) -> Tensor:
    if layer.op.kind is Kind.FULLY_CONNECTED:
        depth = layer.filter.shape[-1]
        rows = layer.op.output.shape[:-1]
        affine = crossing.reshaped(affine, x.shape, (*rows, depth))
    scale, shift = affine.per_channel()
    if layer.is_hybrid and (affine.shifts or scale.size > 1 or scale[0] <= 0):
        raise Refusal("the layer quantizes its input at run time, and would do so differently")
    if affine.shifts and layer.pads:
        raise Refusal("the padding would not be shifted")
    if np.abs(shift).max() > LARGEST_SHIFT:
        raise Refusal("the shift is so large that the sums would lose their digits")
    if affine.scales:
        layer.require_worth_copying(b)
    weights = _scaled_inputs(layer, scale) if affine.scales else None
    bias = None
    if affine.shifts:
        # From the rounded weights where possible, so that the shift still cancels what it did.
        if weights and weights.dtype is DType.FLOAT16 and scale.all():
            bias = layer.bias_values + _response(layer, weights, shift / scale)
        else:
            bias = layer.bias_values + _response(layer, layer.weights, shift)
    return layer.rebuilt(b, x=x, weights=weights, bias=bias)


def _per_weight(layer: Layer, values: Array) -> Array:
    """Values for the input channels, in a shape that broadcasts to the filter."""
    if values.size == 1 or layer.groups == 1:
        return values
    spread = values.reshape(layer.groups, -1).repeat(layer.channels // layer.groups, 0)
    return spread.reshape(-1) if layer.output_axis else spread[:, None, None]


def _scaled_inputs(layer: Layer, scale: Array) -> Constant:
    weights, factors = layer.weights, _per_weight(layer, scale)
    sizes = np.abs(scale[scale != 0])
    # A tiny scale may stand before a huge input, so its weights must keep their digits.
    if weights.dtype is DType.FLOAT16 and np.any(sizes < sizes.max(initial=0) * _HALF.eps):
        raise Refusal("the scales differ too much for FLOAT16")
    if factors.ndim > 1:
        return weights.times(factors)
    return weights.scaled(factors, layer.filter.rank - 1)


def _response(layer: Layer, weights: Constant, values: Array) -> Array:
    """What the filter makes of an input that has these values at every position."""
    axes = list(range(layer.filter.rank))
    factors = np.broadcast_to(_per_weight(layer, values), weights.shape)
    return np.asarray(np.einsum(weights.real, axes, factors, axes, [layer.output_axis]))
