"""A 1x1 convolution that narrows another one."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1"


def build(m: Sketch):
    return m.conv(m.conv(m.input((1, 6, 6, 4)), 8), 2, size=1)
