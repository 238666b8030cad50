"""relu(x) + slope * (x - abs(x)) / 2 is a PRELU."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PRELU=1 ABS=0 ADD=0 MUL=0 RELU=0 SUB=0"


def build(m: Sketch):
    x = m.conv(m.input((1, 6, 5, 4)), 3)
    below = m.mul(m.mul(m.sub(x, m.op(Kind.ABS, x)), m.random(3)), 0.5)
    return m.add(m.op(Kind.RELU, x), below)
