"""The slice takes everything."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SLICE=0"


def build(m: Sketch):
    return m.op(Kind.ABS, m.op(Kind.SLICE, m.input((-1, 4)), [0, 0], [-1, 4]))
