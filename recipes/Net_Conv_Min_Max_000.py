"""MINIMUM and MAXIMUM after a convolution are a RELU6."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RELU6=1 MINIMUM=0 MAXIMUM=0"


def build(m: Sketch):
    y = m.conv(m.input((1, 6, 5, 4)), 3)
    return m.op(Kind.MAXIMUM, m.op(Kind.MINIMUM, y, 6.0), 0.0)
