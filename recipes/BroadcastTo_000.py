"""BroadcastTo was a custom operator before it was a built-in one."""

from tflopt.ir import DType, Tensor
from tflopt.recipes import Sketch

EXPECT = "BROADCAST_TO=1 CUSTOM(BroadcastTo)=0"


def build(m: Sketch):
    result = Tensor("", DType.FLOAT32, (2, 3, 4))
    return m.custom("BroadcastTo", m.input((3, 1)), [2, 3, 4], results=[result])
