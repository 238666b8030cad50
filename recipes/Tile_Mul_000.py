"""MUL broadcasts by itself."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TILE=0"


def build(m: Sketch):
    return m.mul(m.input((3, 4)), m.op(Kind.TILE, m.input((3, 1)), [1, 4]))
