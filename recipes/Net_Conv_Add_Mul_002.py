"""The shift comes first, and the channels are on another axis."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MUL=0 ADD=0 TRANSPOSE=1"


def build(m: Sketch):
    x = m.transpose(m.conv(m.input((1, 6, 6, 4)), 4), (0, 3, 1, 2))
    return m.mul(m.add(x, m.random(4, 1, 1)), m.random(4, 1, 1))
