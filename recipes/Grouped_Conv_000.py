"""Each group has one channel."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=0 DEPTHWISE_CONV_2D=1"


def build(m: Sketch):
    return m.layer(Kind.CONV_2D, m.input((1, 4, 4, 3)), (3, 3, 3, 1), 0)
