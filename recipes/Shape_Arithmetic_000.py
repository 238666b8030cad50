"""A flatten keeps its dynamic batch without measuring it."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SHAPE=0 RESHAPE=1"


def build(m: Sketch):
    x = m.input((-1, 2, 3))
    batch = m.op(Kind.GATHER, m.op(Kind.SHAPE, x), 0)
    return m.op(Kind.RESHAPE, x, m.op(Kind.PACK, batch, -1, values_count=2))
