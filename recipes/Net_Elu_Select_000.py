"""An ELU, as a selection between x and exp(x) - 1."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "ELU=1 EXP=0 SELECT=0"


def build(m: Sketch):
    x = m.input((2, 8))
    return m.op(Kind.SELECT, m.binary(Kind.GREATER, x, 0), x, m.sub(m.op(Kind.EXP, x), 1))
