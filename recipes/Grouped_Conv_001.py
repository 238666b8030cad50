"""Two groups become two convolutions."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SPLIT=1 CONV_2D=2"


def build(m: Sketch):
    return m.layer(Kind.CONV_2D, m.input((1, 4, 4, 4)), (6, 3, 3, 2), 0)
