"""A transpose before a flatten becomes an order of weights."""

import numpy as np

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ir.views import View, pieces_of, regroup
from tflopt.passes.movement.moves import if_cheaper, sources_of
from tflopt.rewrite import Builder, Effect, Stage, declare, rule

declare("fuse_transpose_with_fullyconnected", "Reorders a layer's weights in place of its input.")


@rule(
    "fuse_transpose_with_fullyconnected",
    on=Kind.FULLY_CONNECTED,
    fused=True,
    effect=Effect.ROUNDING,
    stage=Stage.LAYOUT,
)
def reorder_weights(op: Op, b: Builder) -> Tensor | None:
    """A TRANSPOSE that keeps each row together only reorders the columns of the weights."""
    source, view = next(
        ((t, v) for t, v in sources_of(op.input) if not v.keeps_order), (None, None)
    )
    weights = op.inputs[1]
    if (
        not source
        or not view
        or not weights.is_constant
        or op.options["weights_format"] != "DEFAULT"
    ):
        return None
    depth = dims.fixed(weights.shape[-1])
    matrix = (dims.element_count(source.shape) // depth, depth)
    rows, columns = regroup(view.reorder(pieces_of(matrix)), matrix)
    if any(piece.place[0] for piece in rows) or not View.of([rows]).keeps_order:
        return None
    x = b.reshape(source, op.input.shape)
    if op.input.sole_reader is not op or not if_cheaper(b, {op.input: x}):
        return None
    factors, perm = View.of([columns]).order
    order = np.arange(depth).reshape([dims.fixed(size) for size in factors]).transpose(perm)
    return b.clone(op, x, weights.require_constant().take(order.argsort(None), 1), *op.inputs[2:])
