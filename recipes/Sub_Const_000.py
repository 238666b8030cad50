"""The constant is negated."""

from tflopt.recipes import Sketch

EXPECT = "SUB=0 ADD=1"


def build(m: Sketch):
    return m.sub(m.input((2, 6)), m.random(6))
