"""A 3x3 filter over repeated pixels sees only 2x2 different ones."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "RESIZE_NEAREST_NEIGHBOR=0 DEPTH_TO_SPACE=1"


def build(m: Sketch):
    large = m.op(Kind.RESIZE_NEAREST_NEIGHBOR, m.input((1, 16, 16, 16)), [32, 32])
    return m.conv(large, 16, padding="SAME")
