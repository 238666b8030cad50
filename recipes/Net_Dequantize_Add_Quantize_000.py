"""A float ADD between integer tensors."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "ADD=1 QUANTIZE=0 DEQUANTIZE=0"


def build(m: Sketch):
    x, y = (m.op(Kind.DEQUANTIZE, m.input((2, 8), int8(scale))) for scale in (0.02, 0.03))
    return m.op(Kind.QUANTIZE, m.add(x, y), like=int8(0.05))
