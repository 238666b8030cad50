"""Two layers read one scaled and shifted tensor."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=2 MUL=0 ADD=0"


def build(m: Sketch):
    x = m.add(m.mul(m.input((2, 6)), m.random(6)), m.random(6))
    return [m.dense(x, 4), m.dense(x, 3)]
