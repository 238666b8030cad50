"""With one channel, reshapes stand in for the transposes around a batch norm."""

from tflopt.recipes import Sketch

EXPECT = "CONV_2D=2 MUL=0 ADD=0 RESHAPE=0 TRANSPOSE=0"


def build(m: Sketch):
    x = m.conv(m.transpose(m.input((1, 3, 6, 6)), (0, 2, 3, 1)), 1)
    x = m.reshape(x, (1, 1, 4, 4))
    x = m.add(m.mul(x, m.random(1, 1, 1, 1)), m.random(1, 1, 1, 1))
    x = m.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    return m.transpose(m.conv(m.reshape(x, (1, 6, 6, 1)), 2), (0, 3, 1, 2))
