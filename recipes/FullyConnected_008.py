"""The layer flattens its input, so a RESHAPE does."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "BATCH_MATMUL=1 RESHAPE=1 FULLY_CONNECTED=0"


def build(m: Sketch):
    return m.op(Kind.FULLY_CONNECTED, m.input((2, 3, 6)), m.input((4, 6)), None)
