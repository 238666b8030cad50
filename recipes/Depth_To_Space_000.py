"""A pixel shuffle spelled out at rank 6."""

from tflopt.recipes import Sketch

EXPECT = "DEPTH_TO_SPACE=1 TRANSPOSE=0 RESHAPE=0"


def build(m: Sketch):
    x = m.reshape(m.input((1, 3, 4, 8)), (1, 3, 4, 2, 2, 2))
    return m.reshape(m.transpose(x, (0, 1, 3, 2, 4, 5)), (1, 6, 8, 2))
