"""A fixed shape is a constant."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SHAPE=0"


def build(m: Sketch):
    return m.op(Kind.RESHAPE, m.input((6,)), m.op(Kind.SHAPE, m.input((2, 3))))
