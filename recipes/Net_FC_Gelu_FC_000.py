"""A second copy of the first layer holds the 1 / sqrt(2) of a GELU."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "GELU=1 FULLY_CONNECTED=2 MUL=0 CUSTOM(Erf)=0"


def build(m: Sketch):
    x, weights = m.input((2, 4)), m.random(6, 4)
    (erf,) = m.custom("Erf", m.op(Kind.FULLY_CONNECTED, x, weights * 0.5**0.5, None))
    return m.dense(m.mul(m.op(Kind.FULLY_CONNECTED, x, weights, None), m.add(erf, 1)), 3)
