"""Of two round trips after a layer, the second stays."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

EXPECT = "QUANTIZE=1 DEQUANTIZE=1"


def build(m: Sketch):
    y = m.dense(m.input((2, 8)), 4)
    for scale in (0.02, 0.05):
        y = m.op(Kind.DEQUANTIZE, m.op(Kind.QUANTIZE, y, like=int8(scale)))
    return y
