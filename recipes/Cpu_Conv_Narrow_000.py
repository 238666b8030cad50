"""A convolution with one output channel computes several columns at once."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "CONV_2D=1 RESHAPE=1"


def build(m: Sketch):
    return m.conv(m.input((1, 20, 20, 8)), 1, 5)
