"""x * 1 is x."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "MUL=0"


def build(m: Sketch):
    return m.op(Kind.MUL, m.op(Kind.ABS, m.input((2, 4))), 1.0)
