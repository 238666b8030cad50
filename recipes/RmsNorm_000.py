"""RMS_NORM in built-in operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RMS_NORM=0 MEAN=1 RSQRT=1"
FORMAT = "circle"


def build(m: Sketch):
    return m.op(Kind.RMS_NORM, m.input((1, 3, 8)), m.random(8), epsilon=1e-6)
