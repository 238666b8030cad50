"""A negated condition swaps the sides of a selection."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SELECT_V2=1 LOGICAL_NOT=0"


def build(m: Sketch):
    x, y = m.input((2, 4)), m.input((2, 4))
    return m.op(Kind.SELECT_V2, m.op(Kind.LOGICAL_NOT, m.op(Kind.LESS, x, y)), x, y)
