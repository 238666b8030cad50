"""Each SQUEEZE becomes a RESHAPE."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "SQUEEZE=0 RESHAPE=2"


def build(m: Sketch):
    x = m.op(Kind.SQUEEZE, m.input((1, 4, 1, 3)), squeeze_dims=(0,))
    return m.op(Kind.SQUEEZE, x, squeeze_dims=(1,))
