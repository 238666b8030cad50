"""A constant loses its axes of size 1."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SQUEEZE=0"


def build(m: Sketch):
    return m.add(m.input((3,)), m.op(Kind.SQUEEZE, m.random(1, 3, 1)))
