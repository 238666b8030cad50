"""A 2x2 transposed convolution with a stride of 2 is a 1x1 convolution, rearranged."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "TRANSPOSE_CONV=0 CONV_2D=1 DEPTH_TO_SPACE=1"


def build(m: Sketch):
    return m.transpose_conv(m.input((1, 8, 8, 32)), 16, size=2, stride=2)
