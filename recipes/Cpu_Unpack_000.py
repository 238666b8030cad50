"""XNNPACK has no UNPACK, but takes its slices."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "UNPACK=0 SLICE=2"


def build(m: Sketch):
    return m.multi_op(Kind.UNPACK, m.input((2, 16)), num=2)
