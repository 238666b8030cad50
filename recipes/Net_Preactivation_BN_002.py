"""A negative scale is given up, so that the others can cross the RELU."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MUL=0 ADD=1"


def build(m: Sketch):
    x = m.mul(m.input((1, 6, 6, 4)), [-0.01, 0.5, 1.0, 2.0])
    return m.conv(m.add(x, m.random(4), activation="RELU"), 4)
