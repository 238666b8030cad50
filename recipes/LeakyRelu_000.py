"""LEAKY_RELU in simpler operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "LEAKY_RELU=0 MAXIMUM=1 MUL=1"


def build(m: Sketch):
    return m.op(Kind.LEAKY_RELU, m.input((2, 6, 4)), alpha=0.1)
