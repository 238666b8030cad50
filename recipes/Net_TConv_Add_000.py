"""A shift becomes the bias that the layer lacked."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE_CONV=1 ADD=0"


def build(m: Sketch):
    x = m.op(Kind.TRANSPOSE_CONV, [1, 8, 8, 4], m.random(4, 3, 3, 4), m.input((1, 6, 6, 4)))
    return m.add(x, m.random(4))
