"""A MEAN keeps the axes that a RESHAPE puts back."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "MEAN=1 RESHAPE=0"


def build(m: Sketch):
    mean = m.reduce(Kind.MEAN, m.input((-1, 4, 4, 3)), (1, 2), keep_dims=False)
    return m.reshape(mean, (mean.shape[0], 1, 1, 3))
