"""Eleven inputs are too many for Micro."""

from tflopt.recipes import Sketch

EXPECT = "CONCATENATION=2"


def build(m: Sketch):
    return m.concat([m.input((2, 1)) for _ in range(11)], 1)
