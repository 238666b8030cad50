"""Indices in range need not wrap around."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "ADD=0 FLOOR_MOD=0"


def build(m: Sketch):
    indices = m.op(Kind.ARG_MAX, m.input((2, 5)), [1])
    return m.op(Kind.GATHER, m.input((5, 3)), m.op(Kind.FLOOR_MOD, m.add(indices, 5), 5))
