"""One TANH serves both readers."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TANH=1"


def build(m: Sketch):
    x = m.input((2, 4))
    return m.mul(m.op(Kind.TANH, x), m.op(Kind.TANH, x))
