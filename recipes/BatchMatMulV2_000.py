"""A custom BatchMatMulV2 with an adjoint right side."""

from flatbuffers import flexbuffers

from tflopt.recipes import Sketch

EXPECT = "BATCH_MATMUL=1 CUSTOM(BatchMatMulV2)=0"


def build(m: Sketch):
    options = bytes(flexbuffers.Dumps({"adj_x": False, "adj_y": True}))
    return m.custom("BatchMatMulV2", m.input((2, 3, 4)), m.input((2, 4, 4)), options=options)
