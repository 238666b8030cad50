"""One piece is the whole."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SPLIT=0"


def build(m: Sketch):
    return m.op(Kind.ABS, m.op(Kind.SPLIT, 1, m.input((2, 4)), num_splits=1))
