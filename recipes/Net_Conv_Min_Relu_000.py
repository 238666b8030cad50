"""MINIMUM and RELU after a convolution are a RELU6."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RELU6=1 MINIMUM=0 RELU=0"


def build(m: Sketch):
    y = m.conv(m.input((1, 6, 5, 4)), 3)
    return m.op(Kind.RELU, m.op(Kind.MINIMUM, y, 6.0))
