"""A depthwise convolution of a constant is a constant."""

from tflopt.recipes import Sketch

EXPECT = "DEPTHWISE_CONV_2D=0"


def build(m: Sketch):
    return m.add(m.input((1, 2, 2, 2)), m.depthwise(m.constant(m.random(1, 4, 4, 2))))
