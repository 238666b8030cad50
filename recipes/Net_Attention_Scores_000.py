"""The scale goes into a projection, and the TRANSPOSE into a flag."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "BATCH_MATMUL=1 MUL=0 TRANSPOSE=0"


def build(m: Sketch):
    x = m.input((1, 5, 6))
    queries, keys = (m.dense(x, 4, keep_num_dims=True) for _ in range(2))
    return m.mul(m.op(Kind.BATCH_MATMUL, queries, m.transpose(keys, (0, 2, 1))), 0.5)
