"""Weights are transposed once, in the file."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=0"


def build(m: Sketch):
    weights = m.op(Kind.TRANSPOSE, m.random(4, 3), [1, 0])
    return m.op(Kind.FULLY_CONNECTED, m.input((2, 4)), weights, None)
