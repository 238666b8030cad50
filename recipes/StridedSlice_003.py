"""A slice that only drops an axis of size 1."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "STRIDED_SLICE=0 RESHAPE=1"


def build(m: Sketch):
    x = m.input((1, 4, 3))
    return m.op(Kind.STRIDED_SLICE, x, [0, 0, 0], [1, 4, 3], [1, 1, 1], shrink_axis_mask=1)
