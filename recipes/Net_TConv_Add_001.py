"""A constant that varies with the position is no bias, and stays."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE_CONV=1 ADD=1"


def build(m: Sketch):
    return m.add(m.transpose_conv(m.input((1, 6, 6, 4)), 4), m.random(1, 13, 13, 4))
