"""x / (1 + exp(-x)) is x * logistic(x)."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "LOGISTIC=1 MUL=1 EXP=0 DIV=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.op(Kind.DIV, x, m.add(m.op(Kind.EXP, m.op(Kind.NEG, x)), 1))
