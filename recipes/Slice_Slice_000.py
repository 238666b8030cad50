"""Two slices are one."""

from tflopt.recipes import Sketch

EXPECT = "SLICE=1"


def build(m: Sketch):
    return m.slice_axis(m.slice_axis(m.input((4, 6)), 0, range(1, 3)), 1, range(2, 5))
