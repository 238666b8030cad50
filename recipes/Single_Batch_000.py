"""With a batch of 1, SHAPE is a constant."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SHAPE=0"


def build(m: Sketch):
    x = m.input((-1, 4))
    return m.op(Kind.RESHAPE, m.op(Kind.TRANSPOSE, x, [1, 0]), m.op(Kind.SHAPE, x))
