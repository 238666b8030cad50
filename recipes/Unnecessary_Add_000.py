"""x + 0 is x."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "ADD=0"


def build(m: Sketch):
    return m.op(Kind.ADD, m.op(Kind.ABS, m.input((2, 4))), 0.0)
