"""Five operators are one SOFTMAX."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SOFTMAX=1 REDUCE_MAX=0 EXP=0 DIV=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    powers = m.op(Kind.EXP, m.sub(x, m.reduce(Kind.REDUCE_MAX, x, [3])))
    return m.op(Kind.DIV, powers, m.reduce(Kind.SUM, powers, [3]))
