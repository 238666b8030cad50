"""A constant takes its new shape."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RESHAPE=0"


def build(m: Sketch):
    return m.add(m.input((2, 3)), m.op(Kind.RESHAPE, m.random(6), [-1, 3]))
