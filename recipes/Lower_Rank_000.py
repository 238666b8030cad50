"""Two of the five axes stay together, so the TRANSPOSE needs only four."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=1 RESHAPE=2"


def build(m: Sketch):
    return m.transpose(m.input((2, 3, 4, 5, 6)), (0, 3, 4, 2, 1))
