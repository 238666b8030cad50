"""GELU in simpler operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "GELU=0 TANH=1"


def build(m: Sketch):
    return m.op(Kind.GELU, m.input((2, 6, 4)), approximate=True)
