"""49 taps become bands of 21, 21 and 7."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "DEPTHWISE_CONV_2D=3 ADD=2"


def build(m: Sketch):
    return m.depthwise(m.input((1, 14, 14, 16)), 7, padding="SAME")
