"""The centred tensor gives both the variance and the result."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "MEAN=2 SUB=1 SQUARED_DIFFERENCE=0"


def build(m: Sketch):
    x = m.input((1, 3, 8))
    mean = m.reduce(Kind.MEAN, x, [2])
    variance = m.reduce(Kind.MEAN, m.op(Kind.SQUARED_DIFFERENCE, x, mean), [2])
    return m.mul(m.sub(x, mean), m.op(Kind.RSQRT, m.add(variance, 1e-5)))
