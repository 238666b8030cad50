"""The amounts become int32."""

import numpy as np

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "PAD=1"


def build(m: Sketch):
    return m.op(Kind.PAD, m.input((2, 3)), np.int64([[1, 0], [0, 2]]))
