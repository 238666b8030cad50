"""XNNPACK has no int8 HARD_SWISH, but runs the three operators as one table."""

from tflopt.ir import Kind
from tflopt.recipes.sketch import Sketch, int8

TARGET = "cpu"
EXPECT = "DEQUANTIZE=1 HARD_SWISH=1 QUANTIZE=1"


def build(m: Sketch):
    return m.op(Kind.HARD_SWISH, m.input((1, 16, 16, 8), int8(0.05)), like=int8(0.03, -100))
