"""Each input channel has two filters."""

from tflopt.recipes import Sketch

EXPECT = "DEPTHWISE_CONV_2D=1 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.depthwise(m.input((1, 6, 6, 4)), depth_multiplier=2)
    return m.add(m.mul(x, m.random(1, 1, 1, 8)), m.random(1, 1, 1, 8))
