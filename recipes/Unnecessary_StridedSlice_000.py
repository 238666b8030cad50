"""x[0:4] goes, and x[0:-1] stays."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "STRIDED_SLICE=1"


def build(m: Sketch):
    x = m.op(Kind.STRIDED_SLICE, m.input((4,)), [0], [4], [1])
    return m.op(Kind.STRIDED_SLICE, x, [0], [-1], [1])
