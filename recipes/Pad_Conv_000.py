"""The pad is SAME padding."""

from tflopt.recipes import Sketch

EXPECT = "PAD=0"


def build(m: Sketch):
    return m.conv(m.pad(m.input((1, 4, 4, 2)), [(0, 0), (1, 1), (1, 1), (0, 0)]), 3)
