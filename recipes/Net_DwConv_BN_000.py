"""A batch norm after a depthwise convolution."""

from tflopt.recipes import Sketch

EXPECT = "DEPTHWISE_CONV_2D=1 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.depthwise(m.input((1, 6, 6, 4)))
    return m.add(m.mul(x, m.random(4)), m.random(4), activation="RELU6")
