"""The exact GELU, halved last."""

from tflopt.recipes import Sketch

EXPECT = "GELU=1 MUL=0 ADD=0 CUSTOM(Erf)=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    (erf,) = m.custom("Erf", m.mul(x, 0.5**0.5))
    return m.mul(m.mul(x, m.add(erf, 1)), 0.5)
