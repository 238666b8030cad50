"""A batch norm between two convolutions, with scales close to zero."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=2 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.mul(m.conv(m.input((1, 6, 6, 4)), 4, size=1), [1e-9, 0.5, 1e-4, 2.0])
    return m.conv(m.add(x, m.random(4), activation="RELU"), 4, size=1)
