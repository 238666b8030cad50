"""The first transpose moves on and meets the second."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=0"


def build(m: Sketch):
    return m.transpose(m.op(Kind.ABS, m.transpose(m.input((2, 4)), (1, 0))), (1, 0))
