"""The RELU6 after the shift is kept."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE_CONV=1 MUL=0 ADD=0 RELU6=1"


def build(m: Sketch):
    x = m.op(Kind.TRANSPOSE_CONV, [1, 8, 8, 4], m.random(4, 3, 3, 4), m.input((1, 6, 6, 4)))
    return m.add(m.mul(x, m.random(4)), m.random(4), activation="RELU6")
