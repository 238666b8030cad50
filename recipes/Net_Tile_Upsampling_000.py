"""Keras's UpSampling2D, as two TILEs between reshapes."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "RESIZE_NEAREST_NEIGHBOR=1 TILE=0 RESHAPE=0"


def build(m: Sketch):
    rows = m.op(Kind.TILE, m.reshape(m.input((1, 3, 4, 2)), (3, 1, 8)), [1, 2, 1])
    columns = m.op(Kind.TILE, m.reshape(rows, (24, 1, 2)), [1, 2, 1])
    return m.reshape(columns, (1, 6, 8, 2))
