"""There is a shift but no scale."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "INSTANCE_NORM=1 MEAN=0 ADD=0 MUL=0"
FORMAT = "circle"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    mean = m.reduce(Kind.MEAN, x, [1, 2])
    variance = m.reduce(Kind.MEAN, m.op(Kind.SQUARED_DIFFERENCE, x, mean), [1, 2])
    scale = m.op(Kind.RSQRT, m.add(variance, 1e-3))
    return m.add(m.mul(x, scale), m.op(Kind.SUB, m.random(4), m.mul(mean, scale)))
