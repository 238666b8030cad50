"""Circle names the adjoint flags differently, and they come through."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

FORMAT = "circle"
EXPECT = "BATCH_MATMUL=1"


def build(m: Sketch):
    return m.op(Kind.BATCH_MATMUL, m.input((2, 4, 3)), m.input((2, 4, 5)), adj_x=True)
