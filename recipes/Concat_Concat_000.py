"""Nested concatenations are one."""

from tflopt.recipes import Sketch

EXPECT = "CONCATENATION=1"


def build(m: Sketch):
    return m.concat([m.concat([m.input((2, 1)), m.input((2, 2))], 1), m.input((2, 3))], 1)
