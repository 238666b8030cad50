"""Square weights are scaled by row."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 MUL=0 ADD=0"


def build(m: Sketch):
    return m.mul(m.dense(m.input((2, 6)), 6), m.random(6))
