"""Two normalizations of an image are one."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "MUL=1 ADD=1 SUB=0 DIV=0"


def build(m: Sketch):
    x = m.sub(m.op(Kind.DIV, m.input((1, 6, 6, 4)), 255.0), m.random(4))
    return m.op(Kind.DIV, x, m.random(4))
