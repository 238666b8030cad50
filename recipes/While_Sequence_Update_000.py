"""Each step writes its row between the slices before and after it."""

from tflopt.ir import Kind, dims
from tflopt.recipes import Sketch

EXPECT = "DYNAMIC_UPDATE_SLICE=1 SLICE=0"


def build(m: Sketch):
    def step(m, i, row, rows):
        size = m.concat([m.reshape(i, (1,)), m.constant([-1])], 0)
        begin = m.concat([m.reshape(m.add(i, 1), (1,)), m.constant([0])], 0)
        before = m.op(Kind.SLICE, rows, [0, 0], size, shape=(dims.unknown(), 4))
        after = m.op(Kind.SLICE, rows, begin, [-1, -1], shape=(dims.unknown(), 4))
        return m.op(Kind.TANH, row), m.concat([before, row, after], 0)

    return m.loop(3, step, m.input((1, 4)), m.input((3, 4)))[1]
