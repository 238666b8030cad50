"""A float interface becomes UINT8, at the scales of the INT8 layer."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "QUANTIZE=2 DEQUANTIZE=0"


def build(m: Sketch):
    x = m.op(Kind.QUANTIZE, m.input((1, 4, 4, 2)), like=int8(0.03))
    return m.op(Kind.DEQUANTIZE, m.conv(x, 4, like=int8(0.02, -7)))
