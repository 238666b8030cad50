"""A dilated depthwise convolution, which needs operator version 2, comes through."""

from tflopt.recipes import Sketch

EXPECT = "DEPTHWISE_CONV_2D=1"


def build(m: Sketch):
    return m.depthwise(m.input((1, 9, 9, 4)), dilation_h_factor=2, dilation_w_factor=1)
