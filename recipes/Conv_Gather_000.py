"""A channel shuffle reorders the filter."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "GATHER=0"


def build(m: Sketch):
    return m.op(Kind.GATHER, m.conv(m.input((1, 4, 4, 2)), 4), [0, 2, 1, 3], axis=3)
