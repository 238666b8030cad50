"""Three values for each pixel become 96 for each row."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "ADD=1"


def build(m: Sketch):
    return m.add(m.input((1, 32, 32, 3)), m.random(3))
