"""The RELU after the shift is kept."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE_CONV=1 MUL=0 ADD=0 RELU=1"


def build(m: Sketch):
    x = m.transpose_conv(m.input((1, 6, 6, 4)), 4)
    return m.add(m.mul(x, m.random(4)), m.random(4), activation="RELU")
