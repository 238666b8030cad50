"""An INT8 layer behind a UINT8 interface."""

from tflopt.ir import DType, Kind, Quant
from tflopt.recipes import Sketch, int8

EXPECT = "QUANTIZE=0"


def build(m: Sketch):
    x = m.op(Kind.QUANTIZE, m.input((2, 8), (DType.UINT8, Quant(0.03, 128))), like=int8(0.03))
    y = m.dense(x, 4, like=int8(0.02))
    return m.op(Kind.QUANTIZE, y, like=(DType.UINT8, Quant(0.02, 128)))
