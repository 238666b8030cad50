"""A square needs no POW."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "MUL=1 POW=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.op(Kind.POW, x, 2.0)
