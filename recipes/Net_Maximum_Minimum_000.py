"""The bounds may come in either order, and on either side."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RELU6=1 MINIMUM=0 MAXIMUM=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.op(Kind.MINIMUM, 6.0, m.op(Kind.MAXIMUM, 0.0, x))
