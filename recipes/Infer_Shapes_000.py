"""The file states a wrong shape for the result."""

from tflopt.recipes import Sketch

EXPECT = "PAD=1"


def build(m: Sketch):
    y = m.pad(m.input((2, 3)), [(0, 0), (1, 1)])
    y.shape = (2, 3)
    return y
