"""The mean of a group of two channels starts with the mean of each."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "MEAN>=2"


def build(m: Sketch):
    return m.reduce(Kind.MEAN, m.input((1, 256, 8, 2)), (1, 3))
