"""All channels share one scale and one shift."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "INSTANCE_NORM=1 MEAN=0 ADD=0 MUL=0"
FORMAT = "circle"


def build(m: Sketch):
    x = m.input((1, 6, 5, 4))
    centred, again = (m.sub(x, m.reduce(Kind.MEAN, x, [1, 2])) for _ in range(2))
    deviation = m.op(Kind.SQRT, m.reduce(Kind.MEAN, m.op(Kind.SQUARE, again), [1, 2]))
    y = m.op(Kind.DIV, centred, m.add(deviation, 1e-9))
    return m.add(m.mul(y, [1.5]), [0.25])
