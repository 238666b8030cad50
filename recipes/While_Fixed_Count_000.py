"""Three steps, one after another."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "WHILE=0 TANH=3"


def build(m: Sketch):
    return m.loop(3, lambda m, i, x: [m.op(Kind.TANH, x)], m.input((2, 4)))
