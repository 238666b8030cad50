"""Constant integers become constant floats."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CAST=0"


def build(m: Sketch):
    x = m.input((3,))
    return m.add(x, m.op(Kind.CAST, [1, -2, 3], like=x))
