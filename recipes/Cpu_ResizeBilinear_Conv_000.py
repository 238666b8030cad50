"""The convolution runs on a sixteenth of the pixels."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "CONV_2D=1 RESIZE_BILINEAR=1"


def build(m: Sketch):
    return m.conv(m.op(Kind.RESIZE_BILINEAR, m.input((1, 8, 8, 32)), [32, 32]), 8, 1)
