"""The last layer ignores half of the channels, so the others stop making them."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "CONV_2D=2 DEPTHWISE_CONV_2D=1"


def build(m: Sketch):
    x = m.depthwise(m.conv(m.input((1, 12, 12, 16)), 32, 1, activation="RELU"))
    weights = m.random(16, 1, 1, 32)
    weights[..., ::2] = 0
    return m.op(Kind.CONV_2D, x, weights, m.random(16))
