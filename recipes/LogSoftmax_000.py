"""LOG_SOFTMAX in simpler operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "LOG_SOFTMAX=0 EXP=1 LOG=1"


def build(m: Sketch):
    return m.op(Kind.LOG_SOFTMAX, m.input((2, 6, 4)))
