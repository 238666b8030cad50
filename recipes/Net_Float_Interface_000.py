"""An INT8 layer behind a float interface."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "QUANTIZE=0 DEQUANTIZE=0"


def build(m: Sketch):
    x = m.op(Kind.QUANTIZE, m.input((2, 8)), like=int8(0.03, 3))
    return m.op(Kind.DEQUANTIZE, m.dense(x, 4, like=int8(0.02)))
