"""A shift joins the bias, and its RELU is kept."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE_CONV=1 ADD=0"


def build(m: Sketch):
    return m.add(m.transpose_conv(m.input((1, 6, 6, 4)), 4), m.random(4), activation="RELU")
