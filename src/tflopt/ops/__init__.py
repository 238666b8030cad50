"""What each operator is: operand roles, output shape, constant value, side effects, version."""

from tflopt.ops.spec import Spec, Weights
from tflopt.ops.table import kinds_where, spec_of

__all__ = ["Spec", "Weights", "kinds_where", "spec_of"]
