"""Only the operator of rank 4 is converted."""

from tflopt.recipes import Sketch

EXPECT = "MUL=2 RESHAPE=1 TRANSPOSE=2"


def build(m: Sketch):
    return m.mul(m.reshape(m.mul(m.input((1, 3, 4, 5)), [2]), (3, 4, 5)), [3])
