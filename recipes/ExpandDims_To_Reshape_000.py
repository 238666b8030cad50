"""The batch stays dynamic."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "EXPAND_DIMS=0 RESHAPE=1"


def build(m: Sketch):
    return m.op(Kind.EXPAND_DIMS, m.input((-1, 4)), 1)
