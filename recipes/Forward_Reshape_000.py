"""The first reshape moves on and meets the second."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RESHAPE=1"


def build(m: Sketch):
    return m.reshape(m.op(Kind.NEG, m.reshape(m.input((2, 6)), (3, 4))), (12,))
