"""One layer on the whole sequence replaces one on each of its rows."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "WHILE=1 FULLY_CONNECTED=1 GATHER=1"


def build(m: Sketch):
    def step(m, i, hidden, sequence):
        projected = m.dense(m.op(Kind.GATHER, sequence, i), 4)
        return m.op(Kind.TANH, m.add(hidden, projected)), sequence

    return m.loop(5, step, m.input((1, 4)), m.input((5, 1, 3)))[0]
