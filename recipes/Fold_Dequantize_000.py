"""Float16 weights become float32."""

from tflopt.recipes import Sketch

EXPECT = "DEQUANTIZE=0"


def build(m: Sketch):
    return m.add(m.input((2, 4)), m.half(m.random(4)))
