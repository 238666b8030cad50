"""Joining zeros is padding."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PAD=1 CONCATENATION=0"


def build(m: Sketch):
    zeros = m.constant(m.random(1, 2, 4) * 0)
    return m.op(Kind.CONCATENATION, zeros, m.input((1, 5, 4)), axis=1)
