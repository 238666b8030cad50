"""x + 0.2 * (x + y) + x reads x once."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "ADD=1 MUL=2"


def build(m: Sketch):
    x, y = m.input((1, 32, 32, 16)), m.input((1, 32, 32, 16))
    return m.add(m.add(x, m.mul(m.add(x, y), 0.2)), x)
