"""With no layer before it, the scale crosses the RELU and the shift stays."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=1 MUL=0 ADD=1"


def build(m: Sketch):
    x = m.mul(m.input((1, 6, 6, 4)), [1e-9, 0.5, 1e-4, 2.0])
    return m.conv(m.add(x, m.random(4), activation="RELU"), 4, padding="SAME")
