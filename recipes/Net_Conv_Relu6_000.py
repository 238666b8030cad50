"""The convolution clamps its own result."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 RELU6=0"


def build(m: Sketch):
    return m.op(Kind.RELU6, m.conv(m.input((1, 6, 5, 4)), 3))
