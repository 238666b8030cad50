"""The layer's own range is narrower than that of the sum."""

from tflopt.recipes import Sketch, int8

EXPECT = "FULLY_CONNECTED=1 ADD=0"


def build(m: Sketch):
    x = m.dense(m.input((2, 6), int8(0.01)), 4, like=int8(0.015))
    return m.add(x, m.quantized(m.random(4)), like=int8(0.02))
