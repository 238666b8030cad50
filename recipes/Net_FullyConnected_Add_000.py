"""A layer on a constant input is a constant."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=0 ADD=1"


def build(m: Sketch):
    return m.add(m.input((2, 3)), m.dense(m.constant(m.random(2, 4)), 3))
