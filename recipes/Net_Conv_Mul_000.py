"""A positive scale crosses the fused RELU."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MUL=0"


def build(m: Sketch):
    return m.mul(m.conv(m.input((1, 6, 6, 4)), 4, activation="RELU"), 0.5)
