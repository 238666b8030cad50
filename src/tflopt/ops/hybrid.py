"""Dynamic-range layers."""

from tflopt.ir import DType, Op
from tflopt.ops.table import spec_of


def is_hybrid(op: Op) -> bool:
    """Whether it is a float layer with integer weights, which quantizes its input as it runs."""
    spec = spec_of(op)
    if spec.weights is None or op.output.dtype is not DType.FLOAT32:
        return False
    return op.inputs[spec.weights.filter].dtype.is_integer
