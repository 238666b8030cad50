"""A round trip through INT8 after a convolution."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "CONV_2D=1 QUANTIZE=0 DEQUANTIZE=0"


def build(m: Sketch):
    y = m.conv(m.input((1, 6, 6, 2)), 4)
    return m.op(Kind.DEQUANTIZE, m.op(Kind.QUANTIZE, y, like=int8(0.03)))
