"""An RMS norm and its scale become one operator."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RMS_NORM=1 MEAN=0 MUL=0"
FORMAT = "circle"


def build(m: Sketch):
    x = m.input((1, 3, 8))
    factor = m.op(Kind.RSQRT, m.add(m.reduce(Kind.MEAN, m.mul(x, x), [2]), 1e-6))
    return m.mul(m.mul(x, factor), m.random(8))
