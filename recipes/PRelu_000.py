"""PRELU in simpler operators."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PRELU=0 RELU=1 MINIMUM=1"


def build(m: Sketch):
    return m.op(Kind.PRELU, m.input((2, 6, 4)), m.random(4))
