"""An AddV2 of INT64 values, with the broadcast on its right."""

from tflopt.ir import DType
from tflopt.recipes import Sketch

EXPECT = "ADD=1 CUSTOM(BroadcastTo)=0 CUSTOM(AddV2)=0"


def build(m: Sketch):
    large, small = (m.input(shape, (DType.INT64, None)) for shape in ((2, 3), (2, 1)))
    (spread,) = m.custom("BroadcastTo", small, [2, 3], results=[large])
    return m.custom("AddV2", large, spread)
