"""A layer over the last axis of a sequence."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 RESHAPE=0"


def build(m: Sketch):
    return m.reshape(m.dense(m.reshape(m.input((2, 3, 6)), (6, 6)), 4), (2, 3, 4))
