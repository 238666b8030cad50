"""A hybrid depthwise layer falls back. Behind a DEQUANTIZE, its int8 weights do not."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "DEQUANTIZE=1 DEPTHWISE_CONV_2D=1"


def build(m: Sketch):
    return m.depthwise(m.input((1, 16, 16, 16)), storage="int8")
