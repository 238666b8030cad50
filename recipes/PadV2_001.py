"""After a RELU, zeros lose a maximum as well as -50 does."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PADV2=0 PAD=1"


def build(m: Sketch):
    x = m.op(Kind.RELU, m.input((1, 4, 4, 2)))
    x = m.op(Kind.PADV2, x, [[0, 0], [1, 1], [1, 1], [0, 0]], -50.0)
    return m.op(Kind.MAX_POOL_2D, x, filter_height=3, filter_width=3)
