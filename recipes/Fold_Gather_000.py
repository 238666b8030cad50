"""Whole rows are gathered."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "GATHER=0"


def build(m: Sketch):
    return m.add(m.input((2, 3)), m.op(Kind.GATHER, m.random(4, 3), [3, 1]))
