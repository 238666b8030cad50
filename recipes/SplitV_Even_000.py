"""Equal parts need no list of sizes."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SPLIT_V=0 SPLIT=1"


def build(m: Sketch):
    return m.multi_op(Kind.SPLIT_V, m.input((2, 6)), [3, 3], 1, num_splits=2)
