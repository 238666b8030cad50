"""Constant coordinates become positions in a flattened table."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "GATHER_ND=0 GATHER=1"
TARGET = "gpu"


def build(m: Sketch):
    return m.op(Kind.GATHER_ND, m.input((3, 4, 8)), [[2, 1], [0, 3], [1, 1]])
