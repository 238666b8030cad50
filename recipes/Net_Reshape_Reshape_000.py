"""Only the last of two reshapes matters."""

from tflopt.recipes import Sketch

EXPECT = "RESHAPE=1"


def build(m: Sketch):
    return m.reshape(m.reshape(m.input((2, 3, 4)), (6, 4)), (24,))
