"""The reciprocal of a root is one operator."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RSQRT=1 SQRT=0 DIV=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.op(Kind.DIV, 1.0, m.op(Kind.SQRT, m.op(Kind.EXP, x)))
