"""Folds the scales and shifts that follow a layer into its weights and its bias."""

from collections.abc import Sequence

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.passes.affine import crossing, runs
from tflopt.passes.affine.layers import Layer
from tflopt.passes.affine.maps import affine_operand
from tflopt.passes.affine.quantized import require_only_rounding
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.clamps import activation_with, intersect

Folded = dict[Tensor, Tensor] | None


def _family(kind: Kind, name: str, *aliases: str) -> tuple[str, ...]:
    declare(name, f"Folds constant scales and shifts into the {kind} before them.")
    for alias in aliases:
        declare(alias, f"Another name for {name}.", named_only=True)
    return name, *aliases


_CONV = _family(
    Kind.CONV_2D, "fuse_batchnorm_with_conv", "fuse_add_with_conv", "fuse_mul_with_conv"
)
_DEPTHWISE = _family(Kind.DEPTHWISE_CONV_2D, "fuse_batchnorm_with_dwconv")
_TRANSPOSED = _family(Kind.TRANSPOSE_CONV, "fuse_batchnorm_with_tconv", "fuse_add_with_tconv")
_DENSE = _family(
    Kind.FULLY_CONNECTED,
    "fuse_batchnorm_with_fullyconnected",
    "fuse_add_with_fully_connected",
    "fuse_mul_with_fullyconnected",
)


@rule(*_CONV, "fuse_preactivation_batchnorm", on=Kind.CONV_2D, effect=Effect.ROUNDING, fused=True)
@rule(*_DEPTHWISE, on=Kind.DEPTHWISE_CONV_2D, effect=Effect.ROUNDING, fused=True)
@rule(*_TRANSPOSED, on=Kind.TRANSPOSE_CONV, effect=Effect.ROUNDING, fused=True)
@rule(
    *_DENSE,
    "fuse_batch_matmul_with_add",
    on=Kind.FULLY_CONNECTED,
    effect=Effect.ROUNDING,
    fused=True,
)
def absorb_following(op: Op, b: Builder) -> Folded:
    """MUL, DIV, ADD, SUB and NEG with a value per channel change the weights and the bias."""
    # The longest run goes first, so that the weights are rounded once.
    paths = runs.beginnings(runs.path_after(op.output))
    return runs.first_accepted(lambda path: {path[-1].output: _absorbed(Layer(op), path, b)}, paths)


def _absorbed(layer: Layer, path: Sequence[Op], b: Builder) -> Tensor:
    last = path[-1]
    only_rearranges = all(affine_operand(op) or crossing.rearranges(op) for op in path)
    if last.activation != "NONE" and not only_rearranges:
        raise Refusal("the last activation cannot move to the layer")
    maps = runs.maps_to_end(path)
    affine = maps[0][1]
    crossing.require_crosses_activation(layer.op, affine)
    scale, shift = affine.per_channel()
    clamp = intersect(CLAMPS[layer.op.activation], CLAMPS[last.activation])
    if last.output.quant:
        rounded = [pair for pair, op in zip(maps, path, strict=True) if affine_operand(op)]
        require_only_rounding(rounded, last.output, clamp)
    y = layer.rebuilt(
        b,
        bias=layer.bias_values * scale + shift,
        weights=layer.weights.scaled(scale, layer.output_axis) if affine.scales else None,
        like=last.output,
        activation=activation_with(clamp),
    )
    return runs.without_scales(path, y, b)
