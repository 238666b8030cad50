"""The activation runs on a quarter of the data."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "LEAKY_RELU=1 MAX_POOL_2D=1"


def build(m: Sketch):
    y = m.op(Kind.LEAKY_RELU, m.input((1, 4, 4, 2)), alpha=0.1)
    return m.op(Kind.MAX_POOL_2D, y, filter_height=2, filter_width=2, stride_h=2, stride_w=2)
