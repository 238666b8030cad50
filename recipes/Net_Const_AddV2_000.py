"""A custom AddV2 of two constants becomes one."""

from tflopt.recipes import Sketch

EXPECT = "MUL=1 CUSTOM(AddV2)=0"


def build(m: Sketch):
    (total,) = m.custom("AddV2", m.random(2, 3), m.random(3))
    return m.mul(m.input((2, 3)), total)
