"""Two values and a default make a constant."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SPARSE_TO_DENSE=0"


def build(m: Sketch):
    dense = m.op(Kind.SPARSE_TO_DENSE, [0, 2], [4], m.random(2), 0.5, validate_indices=False)
    return m.add(m.input((4,)), dense)
