"""One mirrored row at each end becomes two slices and a concatenation."""

import numpy as np

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "MIRROR_PAD=0 SLICE=2 CONCATENATION=1"


def build(m: Sketch):
    return m.op(Kind.MIRROR_PAD, m.input((1, 8, 8, 8)), np.int32([[0, 0], [1, 1], [0, 0], [0, 0]]))
