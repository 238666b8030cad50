"""Int8 weights keep their values and change their scales."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.dense(m.input((2, 6)), 4, storage="int8")
    return m.add(m.mul(x, m.random(4)), m.random(4))
