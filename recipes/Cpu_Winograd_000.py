"""A 3x3 convolution over 64 channels becomes six 1x3 ones at a quarter of the height."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "CONV_2D=6 DEPTHWISE_CONV_2D=6"


def build(m: Sketch):
    return m.conv(m.input((1, 16, 16, 64)), 64, padding="SAME")
