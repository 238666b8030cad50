"""A bias and an activation need no reshapes around them."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RESHAPE=0"


def build(m: Sketch):
    x = m.add(m.reshape(m.input((2, 3, 4)), (6, 4)), m.random(4))
    return m.reshape(m.op(Kind.TANH, x), (2, 3, 4))
