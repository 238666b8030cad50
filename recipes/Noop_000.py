"""A pad by nothing and a double negation go."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PAD=0 NEG=0"


def build(m: Sketch):
    x = m.op(Kind.PAD, m.input((2, 4)), [[0, 0], [0, 0]])
    return m.op(Kind.ABS, m.op(Kind.NEG, m.op(Kind.NEG, x)))
