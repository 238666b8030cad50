"""Several channels, and no padding."""

from flatbuffers import flexbuffers

from tflopt.ir import DType, Tensor
from tflopt.recipes import Sketch

EXPECT = "MAX_POOL_2D=1 ARG_MAX=1 CUSTOM(MaxPoolWithArgmax)=0"


def build(m: Sketch):
    window = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
    results = [Tensor("", dtype, (1, 3, 3, 2)) for dtype in (DType.FLOAT32, DType.INT64)]
    options = bytes(flexbuffers.Dumps(window))
    return m.custom("MaxPoolWithArgmax", m.input((1, 8, 8, 2)), results=results, options=options)
