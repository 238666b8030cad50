"""Matrix products in each other's forms."""

from tflopt.ir import ABSENT, Kind, Op, Tensor, dims
from tflopt.ops.hybrid import is_hybrid
from tflopt.passes.cpu.layers import bias_of
from tflopt.passes.legalize.forms import spread
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Effect


@lowering(Kind.FULLY_CONNECTED, fused=True)
def flatten_first(op: Op, b: Builder) -> Tensor:
    """The oldest form: a matrix of rows, and three operands."""
    rows = b.reshape(op.input, _rows_of(op))
    bias = op.optional(2) or ABSENT
    return b.reshape(b.clone(op, rows, op.inputs[1], bias, keep_num_dims=False), op.output.shape)


def _rows_of(op: Op) -> tuple[dims.Dim, dims.Dim]:
    depth = op.inputs[1].shape[-1]
    return dims.element_count(op.input.shape) // depth, depth


@lowering((Kind.FULLY_CONNECTED, Kind.TRANSPOSE_CONV), fused=True)
def add_bias_last(op: Op, b: Builder) -> Tensor | None:
    """For kernels that take a bias only if it and the weights are constant."""
    is_dense = op.kind is Kind.FULLY_CONNECTED
    bias = op.optional(2 if is_dense else 3)
    if not bias or (bias.is_constant and op.inputs[1].is_constant) or op.output.quant:
        return None
    operands = (*op.inputs[:2], ABSENT) if is_dense else op.inputs[:3]
    product = b.clone(op, *operands, activation="NONE")
    return b.add(product, bias, activation=op.activation)


@lowering(Kind.FULLY_CONNECTED, Effect.ROUNDING, fused=True, last_resort=True)
def dense_by_convolution(op: Op, b: Builder) -> Tensor | None:
    """Each row is a pixel. A hybrid kernel has a scale for each image, so there it is an image."""
    if op.options["weights_format"] != "DEFAULT" or op.input.dtype is not op.output.dtype:
        return None
    (rows, depth), weights = _rows_of(op), op.inputs[1]
    image = b.reshape(op.input, (rows, 1, 1, depth) if is_hybrid(op) else (1, 1, rows, depth))
    pointwise = b.reshape(weights, (weights.shape[0], 1, 1, depth))
    options = {name: op.options[name] for name in ("activation", "quantized_bias_type")}
    result = b.op(Kind.CONV_2D, image, pointwise, bias_of(op), like=op.output, **options)
    return b.reshape(result, op.output.shape)


@lowering(Kind.BATCH_MATMUL, Effect.ROUNDING)
def matmul_by_dense(op: Op, b: Builder) -> Tensor | None:
    """With one matrix on the right, the left's batches are only more rows."""
    left, right = op.inputs
    if set(right.shape[:-2]) - {1} or (right.quant and right.quant.zero_points.any()):
        return None
    if op.options["adj_x"]:
        left = _adjoint(left, b)
    matrix = b.reshape(right, right.shape[-2:])
    weights = matrix if op.options["adj_y"] else _adjoint(matrix, b)
    rows = b.op(Kind.FULLY_CONNECTED, left, weights, None, like=op.output)
    return b.reshape(rows, op.output.shape)


@lowering(Kind.BATCH_MATMUL, Effect.ROUNDING)
def broadcast_matrices(op: Op, b: Builder) -> Tensor | None:
    """Both operands get the result's batch axes."""
    operands = [spread(x, op.output.shape[:-2] + x.shape[-2:], b) for x in op.inputs]
    return b.clone(op, *operands) if operands != list(op.inputs) else None


@lowering(Kind.BATCH_MATMUL, Effect.ROUNDING)
def swap_matrices(op: Op, b: Builder) -> Tensor | None:
    """For kernels that take a constant only on the right: AB is the transpose of B'A'."""
    left, right = op.inputs
    if not left.is_constant or right.is_constant:
        return None
    adj_x, adj_y = not op.options["adj_y"], not op.options["adj_x"]
    return _adjoint(b.clone(op, right, left, adj_x=adj_x, adj_y=adj_y), b)


def _adjoint(x: Tensor, b: Builder) -> Tensor:
    return b.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
