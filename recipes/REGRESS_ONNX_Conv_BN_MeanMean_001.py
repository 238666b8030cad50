"""An NCHW batch norm, then a global average taken one axis at a time."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MEAN=1 TRANSPOSE=0 ADD=0 MUL=0"


def build(m: Sketch):
    x = m.conv(m.transpose(m.input((1, 3, 6, 6)), (0, 2, 3, 1)), 5)
    x = m.transpose(x, (0, 3, 1, 2))
    x = m.add(m.mul(x, m.random(1, 5, 1, 1)), m.random(1, 5, 1, 1), activation="RELU")
    x = m.reduce(Kind.MEAN, x, [3], keep_dims=False)
    return m.reduce(Kind.MEAN, x, [2], keep_dims=False)
