"""Only the last token is wanted, so only it is computed."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "SLICE=1 FULLY_CONNECTED=1 TANH=1"


def build(m: Sketch):
    tokens = m.op(Kind.TANH, m.dense(m.input((1, 16, 32)), 32, keep_num_dims=True))
    return m.slice_axis(tokens, 1, range(15, 16))
