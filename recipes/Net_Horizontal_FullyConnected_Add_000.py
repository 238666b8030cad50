"""The sum of two layers on one input."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 ADD=0"


def build(m: Sketch):
    x = m.input((2, 6))
    return m.add(m.dense(x, 4), m.dense(x, 4))
