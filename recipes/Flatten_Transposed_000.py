"""The weights take over the transpose before a flatten."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=0"


def build(m: Sketch):
    x = m.transpose(m.input((-1, 2, 3, 4)), (0, 3, 1, 2))
    return m.dense(m.op(Kind.RESHAPE, x, [-1, 24]), 5)
