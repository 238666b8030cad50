"""A column becomes a matrix."""

from tflopt.recipes import Sketch

EXPECT = "ADD=1"


def build(m: Sketch):
    return m.add(m.input((2, 6)), m.random(2, 1))
