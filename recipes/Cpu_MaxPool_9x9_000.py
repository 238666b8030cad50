"""81 comparisons for each result become 18."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "MAX_POOL_2D=2"


def build(m: Sketch):
    x = m.input((1, 13, 13, 16))
    return m.op(Kind.MAX_POOL_2D, x, filter_height=9, filter_width=9, padding="SAME")
