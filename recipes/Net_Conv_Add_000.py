"""A shift goes into the bias."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 ADD=0"


def build(m: Sketch):
    return m.add(m.conv(m.input((1, 6, 6, 4)), 4), m.random(4))
