"""The rotation of one position becomes one operator."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "ROPE=1 SLICE=0 NEG=0 MUL=0"
FORMAT = "circle"


def build(m: Sketch):
    x = m.input((1, 2, 1, 8))
    first, second = m.slice_axis(x, 3, range(4)), m.slice_axis(x, 3, range(4, 8))
    rotated = m.concat([m.op(Kind.NEG, second), first], 3)
    return m.add(m.mul(x, m.random(8)), m.mul(rotated, m.random(8)))
