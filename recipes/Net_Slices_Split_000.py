"""The halves of a gated linear unit come from one SPLIT."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SPLIT=1 SLICE=0"


def build(m: Sketch):
    x = m.input((2, 8))
    gate = m.op(Kind.LOGISTIC, m.slice_axis(x, 1, range(4, 8)))
    return m.mul(m.slice_axis(x, 1, range(4)), gate)
