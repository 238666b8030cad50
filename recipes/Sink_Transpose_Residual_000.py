"""A residual block between transposes runs in the convolution's layout."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=0"


def build(m: Sketch):
    x = m.input((1, 4, 5, 3))
    y = m.conv(x, 3, padding="SAME")
    total = m.add(m.transpose(x, (0, 3, 1, 2)), m.transpose(y, (0, 3, 1, 2)))
    return m.transpose(m.op(Kind.TANH, total), (0, 2, 3, 1))
