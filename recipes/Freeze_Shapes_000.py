"""With fixed inputs, SHAPE is a constant."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SHAPE=0"
INPUT_SHAPES = {"x0": (2, 4)}


def build(m: Sketch):
    x = m.input((-1, -1))
    return m.op(Kind.RESHAPE, m.op(Kind.TRANSPOSE, x, [1, 0]), m.op(Kind.SHAPE, x))
