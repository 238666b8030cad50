"""The form with TANH sets the approximate flag."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "GELU=1 TANH=0 POW=0 MUL=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    cubic = m.add(x, m.mul(m.op(Kind.POW, x, 3.0), 0.044715))
    return m.mul(m.mul(x, 0.5), m.add(m.op(Kind.TANH, m.mul(cubic, 0.7978846)), 1))
