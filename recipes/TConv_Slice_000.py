"""The crop is SAME padding."""

from tflopt.recipes import Sketch

EXPECT = "SLICE=0"


def build(m: Sketch):
    y = m.transpose_conv(m.input((1, 3, 3, 2)), 2, size=4)
    return m.slice(y, [None, range(1, 7), range(1, 7), None])
