"""A classifier that averages its scores classifies the average."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "MEAN=1 CONV_2D=1"


def build(m: Sketch):
    return m.reduce(Kind.MEAN, m.conv(m.input((1, 7, 7, 32)), 64, 1), (1, 2))
