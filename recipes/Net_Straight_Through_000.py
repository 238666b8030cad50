"""x + (q - x) is q."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TANH=1 ADD=0 SUB=0"


def build(m: Sketch):
    x = m.input((2, 4))
    return m.add(x, m.sub(m.op(Kind.TANH, x), x))
