"""The scale and the shift are applied to the statistics, and a RELU follows."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "INSTANCE_NORM=1 MEAN=0 ADD=0 MUL=0"
FORMAT = "circle"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    mean = m.reduce(Kind.MEAN, x, [1, 2])
    variance = m.reduce(Kind.MEAN, m.op(Kind.SQUARED_DIFFERENCE, x, mean), [1, 2])
    scale = m.mul(m.op(Kind.RSQRT, m.add(variance, 1e-3)), m.random(4))
    shift = m.op(Kind.SUB, m.random(4), m.mul(mean, scale))
    return m.add(m.mul(x, scale), shift, activation="RELU")
