"""A detour through INT16, which is finer and wider than the result."""

from tflopt.ir import DType, Kind, Quant
from tflopt.recipes import Sketch, int8

EXPECT = "QUANTIZE=1"


def build(m: Sketch):
    fine = m.op(Kind.QUANTIZE, m.input((2, 8)), like=(DType.INT16, Quant(0.001)))
    return m.op(Kind.QUANTIZE, fine, like=int8(0.05))
