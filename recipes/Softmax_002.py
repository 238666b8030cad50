"""SOFTMAX in simpler operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SOFTMAX=0 REDUCE_MAX=1 MUL=1 EXP=1 DIV=1"


def build(m: Sketch):
    return m.op(Kind.SOFTMAX, m.input((2, 6, 4)), beta=0.5)
