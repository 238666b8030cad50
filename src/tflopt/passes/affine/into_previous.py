"""Folds the scales and shifts that follow a layer into its weights and its bias."""

from collections.abc import Sequence

import numpy as np

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.passes.affine import crossing
from tflopt.passes.affine.layers import Layer
from tflopt.passes.affine.maps import LONGEST_PATH, Affine, affine_operand, step_of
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


@rule(*_CONV, on=Kind.CONV_2D, effect=Effect.ROUNDING, fused=True)
@rule(*_DEPTHWISE, on=Kind.DEPTHWISE_CONV_2D, effect=Effect.ROUNDING, fused=True)
@rule(*_TRANSPOSED, on=Kind.TRANSPOSE_CONV, effect=Effect.ROUNDING, fused=True)
@rule(*_DENSE, on=Kind.FULLY_CONNECTED, effect=Effect.ROUNDING, fused=True)
def absorb_following(op: Op, b: Builder) -> Folded:
    """MUL, DIV, ADD, SUB and NEG with a value per channel change the weights and the bias."""
    path = _path_after(op.output)
    # The longest run goes first, so that the weights are rounded once.
    ends = [end for end in range(len(path), 0, -1) if affine_operand(path[end - 1])]
    for end in ends:
        try:
            return {path[end - 1].output: _absorbed(Layer(op), path[:end], b)}
        except Refusal:
            if end == ends[-1]:
                raise
    return None


def _path_after(x: Tensor) -> list[Op]:
    """The scales, shifts and crossable operators that alone depend on `x`, in order."""
    path: list[Op] = []
    while len(path) < LONGEST_PATH and (op := x.sole_reader):
        is_affine = affine_operand(op) is x
        if not (is_affine or crossing.is_crossable(op, x)):
            break
        path.append(op)
        x = op.output
        if is_affine and op.activation != "NONE":
            break
    return path


def _absorbed(layer: Layer, path: Sequence[Op], b: Builder) -> Tensor:
    last = path[-1]
    if last.activation != "NONE" and not all(
        affine_operand(o) or crossing.rearranges(o) for o in path
    ):
        raise Refusal("the last activation cannot move to the layer")
    affine, remaining = Affine.of(last.output.rank), []
    for op in reversed(path):
        if affine_operand(op):
            x, own = step_of(op)
            affine = crossing.reshaped(own.then(affine), op.output.shape, x.shape)
            remaining.append((x, affine))
        else:
            affine = crossing.moved_across(op, affine, forward=False)
    crossing.require_crosses_activation(layer.op, affine)
    scale, shift = affine.per_channel()
    clamp = intersect(CLAMPS[layer.op.activation], CLAMPS[last.activation])
    if last.output.quant:
        require_only_rounding(remaining, last.output, clamp)
    y = layer.rebuilt(
        b,
        bias=layer.bias_values * scale + shift,
        weights=layer.weights.scaled(scale, layer.output_axis) if np.any(scale != 1) else None,
        like=last.output,
        activation=activation_with(clamp),
    )
    for op in path:
        y = crossing.replayed(op, y, b)
    return y
