"""The layer has fewer output channels than input channels."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE_CONV=1 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.transpose_conv(m.input((1, 6, 6, 4)), 2, padding="SAME")
    return m.add(m.mul(x, m.random(2)), m.random(2))
