"""x * relu6(x + 3) / 6 is a HARD_SWISH."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "HARD_SWISH=1 ADD=0 MUL=0 DIV=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.op(Kind.DIV, m.mul(m.add(x, 3, activation="RELU6"), x), 6.0)
