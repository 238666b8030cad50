"""The FAKE_QUANT that training left after a convolution."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 FAKE_QUANT=0"


def build(m: Sketch):
    return m.op(Kind.FAKE_QUANT, m.conv(m.input((1, 6, 6, 2)), 4), min=-4.0, max=4.0, num_bits=8)
