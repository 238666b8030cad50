"""An int16 region runs in float. The sum can leave its range, so it is still clamped."""

from tflopt.ir import DType, Kind, Quant
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "DEQUANTIZE=1 QUANTIZE=1 MAXIMUM=1 MINIMUM=1"


def build(m: Sketch):
    x = m.input((1, 16, 16, 8), (DType.INT16, Quant(1e-4)))
    return m.op(Kind.ABS, m.add(x, x, like=x), like=x)
