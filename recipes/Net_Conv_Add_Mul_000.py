"""A batch norm after a convolution."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.conv(m.input((1, 6, 6, 4)), 4)
    return m.add(m.mul(x, m.random(1, 1, 1, 4)), m.random(1, 1, 1, 4))
