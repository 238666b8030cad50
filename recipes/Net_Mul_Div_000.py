"""The scale of a divisor goes into the dividend."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "DIV=1 MUL=0"


def build(m: Sketch):
    return m.op(Kind.DIV, 3.0, m.mul(m.input((2, 6)), 1.5))
