"""The graph stays as it is, and its tensors lose their names."""

from tflopt.recipes import Sketch

TARGET = "micro"
EXPECT = "FULLY_CONNECTED=1"


def build(m: Sketch):
    return m.dense(m.input((1, 8)), 4)
