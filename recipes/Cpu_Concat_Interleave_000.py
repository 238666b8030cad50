"""A concatenation that alternates single elements becomes a transpose."""

from tflopt.recipes import Sketch

TARGET = "cpu"
EXPECT = "TRANSPOSE=1"


def build(m: Sketch):
    return m.concat([m.input((64, 16, 1)), m.input((64, 16, 1))], 2)
