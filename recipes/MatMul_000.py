"""A custom MatMul whose left side is transposed."""

from flatbuffers import flexbuffers

from tflopt.ir import DType, Tensor
from tflopt.recipes import Sketch

EXPECT = "FULLY_CONNECTED=1 TRANSPOSE=2 CUSTOM(MatMul)=0"


def build(m: Sketch):
    options = bytes(flexbuffers.Dumps({"transpose_a": True, "transpose_b": False}))
    result = Tensor("", DType.FLOAT32, (2, 5))
    return m.custom("MatMul", m.input((3, 2)), m.input((3, 5)), results=[result], options=options)
