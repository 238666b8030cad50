"""A shift reaches the bias across a RESHAPE."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 MUL=0 ADD=0"


def build(m: Sketch):
    return m.add(m.reshape(m.dense(m.input((2, 6)), 6), (2, 2, 3)), m.random(2, 3))
