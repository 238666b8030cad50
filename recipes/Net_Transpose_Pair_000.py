"""Two transposes that do not commute become one."""

from tflopt.recipes import Sketch

EXPECT = "TRANSPOSE=1"


def build(m: Sketch):
    return m.transpose(m.transpose(m.input((3, 3, 3)), (1, 0, 2)), (0, 2, 1))
