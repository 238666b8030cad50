"""The GPU takes no slice that drops an axis."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "STRIDED_SLICE=0 SLICE=1 RESHAPE=1"
TARGET = "gpu"


def build(m: Sketch):
    x = m.input((1, 4, 8))
    return m.op(Kind.STRIDED_SLICE, x, [0, 2], [1, 3], [1, 1], shrink_axis_mask=2)
