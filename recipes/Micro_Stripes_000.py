"""The wide tensor between two layers is computed and consumed a stripe at a time."""

from tflopt.recipes import Sketch

TARGET = "micro"
EXPECT = "SLICE=2 CONV_2D=4 CONCATENATION=1"


def build(m: Sketch):
    wide = m.conv(m.input((1, 4, 64, 1)), 32, size=1, activation="RELU")
    return m.conv(wide, 2, size=2, stride_h=2, stride_w=2)
