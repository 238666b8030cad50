"""The product keeps its RELU."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "MUL=0"


def build(m: Sketch):
    return m.add(m.input((8,)), m.op(Kind.MUL, m.random(8), m.random(8), activation="RELU"))
