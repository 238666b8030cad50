"""Erf has no built-in equal, and becomes a formula."""

from tflopt.recipes import Sketch

EXPECT = "EXP=1 CUSTOM(Erf)=0"


def build(m: Sketch):
    return m.custom("Erf", m.input((2, 8)))
