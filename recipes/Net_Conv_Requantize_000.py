"""The convolution writes the scale that its reader wants."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "CONV_2D=1 QUANTIZE=0"


def build(m: Sketch):
    y = m.conv(m.input((1, 6, 6, 2), int8(0.02)), 4, like=int8(0.03))
    return m.op(Kind.QUANTIZE, y, like=int8(0.025, 4))
