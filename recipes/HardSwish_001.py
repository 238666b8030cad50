"""HARD_SWISH in simpler operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "HARD_SWISH=0 ADD=1 MUL=2 RELU6=1"


def build(m: Sketch):
    return m.op(Kind.HARD_SWISH, m.input((2, 6, 4)))
