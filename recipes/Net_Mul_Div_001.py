"""A MUL and a DIV are one MUL."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "DIV=0 MUL=1"


def build(m: Sketch):
    return m.op(Kind.DIV, m.mul(m.input((2, 6)), 1.5), 7.0)
