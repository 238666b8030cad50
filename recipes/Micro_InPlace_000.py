"""The graph stays as it is, and the plan gives all three tensors one address."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "micro"
EXPECT = "RESHAPE=1 TANH=1"


def build(m: Sketch):
    return m.op(Kind.TANH, m.reshape(m.input((1, 16, 16)), (1, 256)))
