"""The weights are an input."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "BATCH_MATMUL=1 FULLY_CONNECTED=0"


def build(m: Sketch):
    return m.op(Kind.FULLY_CONNECTED, m.input((2, 6)), m.input((4, 6)), None)
