"""The elements end in the order in which they began."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=0 RESHAPE=1"


def build(m: Sketch):
    x = m.transpose(m.input((1, 2, 3, 4)), (0, 3, 1, 2))
    return m.transpose(m.reshape(x, (1, 4, 6)), (0, 2, 1))
