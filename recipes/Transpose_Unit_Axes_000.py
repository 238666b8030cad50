"""Only axes of size 1 move."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=0 RESHAPE=1"


def build(m: Sketch):
    return m.transpose(m.input((-1, 1, 1, 4)), (0, 3, 1, 2))
