"""x - log(sum(exp(x))) is one LOG_SOFTMAX."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "LOG_SOFTMAX=1 EXP=0 LOG=0"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    return m.sub(x, m.op(Kind.LOG, m.reduce(Kind.SUM, m.op(Kind.EXP, x), [3])))
