"""Weights passed as state become constants, and a result that nothing reads goes."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "WHILE=1 FULLY_CONNECTED=1 NEG=0"


def build(m: Sketch):
    def step(m, i, x, weights, unread):
        return m.op(Kind.FULLY_CONNECTED, x, weights, None), weights, m.op(Kind.NEG, unread)

    x = m.input((1, 4))
    return m.loop(3, step, x, m.random(4, 4), x)[0]
