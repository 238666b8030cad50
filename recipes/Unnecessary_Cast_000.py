"""Floats need no cast to float."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CAST=0"


def build(m: Sketch):
    return m.op(Kind.ABS, m.op(Kind.CAST, m.input((2, 4))))
