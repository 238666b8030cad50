"""A product with a constant matrix, and a bias."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "BATCH_MATMUL=0 ADD=0 FULLY_CONNECTED=1"


def build(m: Sketch):
    return m.add(m.op(Kind.BATCH_MATMUL, m.input((2, 3, 6)), m.random(6, 4)), m.random(4))
