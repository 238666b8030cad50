"""An NCHW batch norm and clamp end up inside the convolution."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 TRANSPOSE=0 ADD=0 MUL=0 RELU6=0 MINIMUM=0 MAXIMUM=0"


def build(m: Sketch):
    x = m.conv(m.transpose(m.input((1, 3, 6, 6)), (0, 2, 3, 1)), 5)
    x = m.transpose(x, (0, 3, 1, 2))
    x = m.add(m.mul(x, m.random(1, 5, 1, 1)), m.random(1, 5, 1, 1))
    return m.binary(Kind.MAXIMUM, m.binary(Kind.MINIMUM, x, 6), 0)
