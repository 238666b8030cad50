"""A factor on a sum goes into both of its layers."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=2 ADD=1 MUL=0"


def build(m: Sketch):
    x = m.input((1, 6, 6, 4))
    return m.mul(m.add(m.conv(x, 4, activation="RELU"), m.conv(x, 4)), 0.2)
