"""A GATHER_ND of every position in order is a RESHAPE."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RESHAPE=1 GATHER_ND=0"


def build(m: Sketch):
    return m.op(Kind.GATHER_ND, m.input((1, 3)), [[[[0, 0], [0, 1], [0, 2]]]])
