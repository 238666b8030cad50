"""The caller gets the class numbers as INT32."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "ARG_MAX=1 CAST=1"


def build(m: Sketch):
    return m.op(Kind.ARG_MAX, m.input((2, 8)), 1, output_type="INT64")
