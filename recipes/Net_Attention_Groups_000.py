"""Three heads share each matrix of values."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "BATCH_MATMUL=1 BROADCAST_TO=0"


def build(m: Sketch):
    values = m.op(Kind.BROADCAST_TO, m.input((2, 1, 5, 4)), [2, 3, 5, 4])
    return m.op(Kind.BATCH_MATMUL, m.input((6, 5, 5)), m.reshape(values, (6, 5, 4)))
