"""What the layer makes of a shift goes into its bias."""

from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 MUL=0 ADD=0"


def build(m: Sketch):
    return m.dense(m.add(m.input((2, 6)), m.random(6)), 4)
