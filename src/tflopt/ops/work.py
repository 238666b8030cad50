"""How much arithmetic an operator does, whatever runs it."""

from tflopt.ir import Kind, Op, dims
from tflopt.ops.table import spec_of


def multiply_accumulates(op: Op) -> int:
    """Those of a layer with weights or a matrix product; 0 for any other operator."""
    if op.kind is Kind.BATCH_MATMUL and op.input.rank >= 2:
        return op.output.elements * dims.hints(op.input.shape)[-2 if op.options["adj_x"] else -1]
    weights = spec_of(op).weights
    if weights is None:
        return 0
    sizes = dims.hints(op.inputs[weights.filter].shape)
    if len(sizes) <= weights.output_axis:
        return 0
    spread, axis = op.output, weights.output_axis
    if op.kind is Kind.TRANSPOSE_CONV:
        spread, axis = op.inputs[2], -1
    return spread.elements * op.inputs[weights.filter].elements // max(sizes[axis], 1)


def work(op: Op) -> int:
    """A rough measure for comparing two ways to compute one value. Decoding weights is free."""
    if op.outputs and op.output.is_constant:
        return 0
    spec = spec_of(op)
    touched = [op.input] if spec.reduces else op.outputs
    return multiply_accumulates(op) or spec.cost * sum(tensor.elements for tensor in touched)
