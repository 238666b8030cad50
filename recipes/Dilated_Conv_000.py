"""Blocks of 2 are a dilation of 2."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SPACE_TO_BATCH_ND=0 BATCH_TO_SPACE_ND=0"


def build(m: Sketch):
    x = m.op(Kind.SPACE_TO_BATCH_ND, m.input((1, 6, 6, 2)), [2, 2], [[2, 2], [2, 2]])
    return m.op(Kind.BATCH_TO_SPACE_ND, m.conv(x, 3), [2, 2], [[0, 0], [0, 0]])
