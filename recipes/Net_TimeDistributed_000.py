"""One dense layer serves all steps."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 UNPACK=0 PACK=0"


def build(m: Sketch):
    weights = m.constant(m.random(5, 4))
    steps = m.multi_op(Kind.UNPACK, m.input((3, 2, 4)), axis=0, num=3)
    results = [m.op(Kind.FULLY_CONNECTED, step, weights, None) for step in steps]
    return m.op(Kind.PACK, *results, axis=0, values_count=3)
