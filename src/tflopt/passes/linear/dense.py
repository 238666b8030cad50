"""Converts between FULLY_CONNECTED and BATCH_MATMUL, and drops the reshapes around the first."""

from tflopt.ir import DType, Format, Kind, Op, Tensor, dims
from tflopt.ops.kinds import RESHAPES
from tflopt.passes.affine.layers import Layer
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.impact import PORTABLE_RANK
from tflopt.rewrite.match import only_moves

declare(
    "fuse_batch_matmul_with_add",
    "Makes a FULLY_CONNECTED of a BATCH_MATMUL with a constant matrix and what is added to it.",
)
declare(
    "replace_non_const_fc_with_batch_matmul",
    "Writes a FULLY_CONNECTED whose weights are computed as a BATCH_MATMUL.",
    named_only=True,
)
declare(
    "fuse_reshape_with_fullyconnected",
    "Lets a FULLY_CONNECTED keep its input's leading axes, in place of the reshapes around it.",
)


@rule("fuse_batch_matmul_with_add", on=Kind.BATCH_MATMUL, effect=Effect.ROUNDING)
def matmul_as_layer(op: Op, b: Builder) -> Tensor | None:
    """A product with one constant matrix is a layer, which can take a bias and an activation."""
    x, matrix = op.input, op.inputs[1].constant
    if not matrix or x.is_constant or op.options["adj_x"] or set(matrix.shape[:-2]) - {1}:
        return None
    if x.dtype is not op.output.dtype or x.rank != op.output.rank or x.rank > PORTABLE_RANK:
        return None
    weights = matrix.reshape(matrix.shape[-2:]).transpose((0, 1) if op.options["adj_y"] else (1, 0))
    if quant := weights.quant:
        if weights.dtype is not DType.INT8 or quant.zero_points.any() or quant.axis:
            raise Refusal("FULLY_CONNECTED takes only symmetric int8 weights, scaled by row")
    elif x.dtype is not DType.FLOAT32:
        return None
    return b.op(
        Kind.FULLY_CONNECTED,
        x,
        weights,
        None,
        like=op.output,
        keep_num_dims=x.rank > 2,
        asymmetric_quantize_inputs=op.options["asymmetric_quantize_inputs"],
    )


@rule(
    "replace_non_const_fc_with_batch_matmul",
    on=Kind.FULLY_CONNECTED,
    effect=Effect.ROUNDING,
    fused=True,
)
def layer_as_matmul(op: Op, b: Builder) -> Tensor | None:
    """The input is flattened as the layer would, and the bias and the activation follow."""
    layer = Layer(op)
    x, matrix, y = layer.x, layer.filter, op.output
    if matrix.is_constant:
        return None
    if x.dtype is not matrix.dtype or x.dtype is DType.UINT8:
        raise Refusal("BATCH_MATMUL has no kernel for these types")
    if not (x.elements and matrix.elements):
        raise Refusal("XNNPACK fails on an empty BATCH_MATMUL")
    has_bias = layer.bias and layer.bias.scalar != 0
    if has_bias and y.quant:
        raise Refusal("a quantized bias cannot be added after the rounding")
    rows = y.shape[:-1] if 1 < y.rank <= PORTABLE_RANK else (dims.element_count(y.shape[:-1]),)
    flat = b.reshape(x, (*rows, matrix.shape[-1]))
    product = b.op(Kind.BATCH_MATMUL, flat, matrix, like=y, adj_y=True)
    if layer.bias and has_bias:
        product = b.add(product, b.reshape(layer.bias, (layer.channels,)))
    return b.reshape(b.activate(product, op.activation), y.shape)


@rule("fuse_reshape_with_fullyconnected", on=RESHAPES)
def keep_leading_axes(op: Op, b: Builder) -> Tensor | None:
    """A reshape back to the shape before the flattening is `keep_num_dims`."""
    layer, y = op.input.made_by(Kind.FULLY_CONNECTED, fused=True), op.output
    if not (layer and op.input.sole_reader and only_moves(op) and 2 < y.rank <= PORTABLE_RANK):
        return None
    x, wanted = layer.input, (*y.shape[:-1], layer.inputs[1].shape[-1])
    if x.shape != wanted and (flatten := x.made_by(*RESHAPES)) and only_moves(flatten):
        x = flatten.input
    if x.shape != wanted or y.shape[-1] != layer.output.shape[-1]:
        return None
    if b.session.output_format is Format.CIRCLE and not b.named:
        raise Refusal("onert ignores keep_num_dims")
    return b.clone(layer, x, *layer.inputs[1:], shape=y.shape, keep_num_dims=True)
