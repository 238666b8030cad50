"""A change of scale goes through float."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "DEQUANTIZE=1 QUANTIZE=1"


def build(m: Sketch):
    return m.op(Kind.QUANTIZE, m.input((2, 8), int8(0.02)), like=int8(0.03, -5))
