"""The larger of x and a fifth of x is a LEAKY_RELU."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "LEAKY_RELU=1 MAXIMUM=0 MUL=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.op(Kind.MAXIMUM, m.mul(x, 0.2), x)
