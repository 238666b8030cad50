"""An upper bound joins the fused RELU before it."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MINIMUM=0"


def build(m: Sketch):
    return m.op(Kind.MINIMUM, m.conv(m.input((1, 6, 5, 4)), 3, activation="RELU"), 6.0)
