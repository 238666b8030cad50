"""Square weights are scaled by column."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 MUL=0 ADD=0"


def build(m: Sketch):
    return m.dense(m.mul(m.input((2, 6)), m.random(6)), 6)
