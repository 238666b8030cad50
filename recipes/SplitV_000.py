"""A custom SplitV with INT64 sizes, one of them left open."""

import numpy as np

from tflopt.ir import DType, Tensor
from tflopt.recipes import Sketch

EXPECT = "SPLIT_V=1 CUSTOM(SplitV)=0"


def build(m: Sketch):
    results = [Tensor("", DType.FLOAT32, (2, size)) for size in (1, 4)]
    return m.custom("SplitV", m.input((2, 5)), np.int64([1, -1]), 1, results=results)
