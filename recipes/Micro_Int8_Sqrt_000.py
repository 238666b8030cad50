"""Micro has only a float SQRT."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "DEQUANTIZE=1 SQRT=1 QUANTIZE=1 RESHAPE=0"
TARGET = "micro"


def build(m: Sketch):
    return m.op(Kind.SQRT, m.input((1, 8), int8(0.1, -128)), like=int8(0.02, -128))
