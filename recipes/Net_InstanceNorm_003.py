"""The root is a POW, and divides."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "INSTANCE_NORM=1 MEAN=0 ADD=0 MUL=0"
FORMAT = "circle"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    mean = m.reduce(Kind.MEAN, x, [1, 2])
    variance = m.reduce(Kind.MEAN, m.op(Kind.SQUARED_DIFFERENCE, x, mean), [1, 2])
    y = m.op(Kind.DIV, m.sub(x, mean), m.op(Kind.POW, m.add(variance, 1e-3), 0.5))
    return m.add(m.mul(y, m.random(4)), m.random(4))
