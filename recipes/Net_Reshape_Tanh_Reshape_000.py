"""The second reshape undoes the first."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RESHAPE=0"


def build(m: Sketch):
    return m.reshape(m.op(Kind.TANH, m.reshape(m.input((2, 6)), (3, 4))), (2, 6))
