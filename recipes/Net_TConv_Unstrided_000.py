"""A cropped TRANSPOSE_CONV of stride 1 is a convolution."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 TRANSPOSE_CONV=0 SLICE=0"


def build(m: Sketch):
    y = m.transpose_conv(m.input((1, 6, 6, 2)), 3, stride=1)
    return m.slice(y, [None, range(2, 6), range(2, 6), None])
