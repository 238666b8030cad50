"""x / 1 is x."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "DIV=0"


def build(m: Sketch):
    return m.op(Kind.DIV, m.op(Kind.ABS, m.input((2, 4))), 1.0)
