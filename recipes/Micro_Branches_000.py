"""Two branches widen and then narrow. One after the other, they hold one wide tensor at a time."""

from tflopt.recipes import Sketch

TARGET = "micro"
EXPECT = "FULLY_CONNECTED=4"


def build(m: Sketch):
    x = m.input((8, 4))
    wide = [m.dense(x, 64, activation="RELU") for _ in range(2)]
    return [m.dense(tensor, 2) for tensor in wide]
