"""Two convolutions come to share one filter and one bias."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=2"


def build(m: Sketch):
    weights, bias = m.random(2, 2, 2, 2), m.random(2)
    x = m.op(Kind.CONV_2D, m.input((1, 5, 5, 2)), weights, bias)
    return m.op(Kind.CONV_2D, x, weights.copy(), bias.copy())
