"""A PACK of one tensor adds an axis."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PACK=0 RESHAPE=1"


def build(m: Sketch):
    return m.op(Kind.PACK, m.input((2, 4)), axis=1, values_count=1)
