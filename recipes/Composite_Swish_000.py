"""A composite that XNNPACK has no kernel for."""

from flatbuffers import flexbuffers

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "STABLEHLO_COMPOSITE=0 LOGISTIC=1 MUL=1"
TARGET = "cpu"


def build(m: Sketch):
    x = m.input((2, 4))
    swish = m.callee("swish", lambda m, x: m.mul(x, m.op(Kind.LOGISTIC, x)), x)
    options = {"name": "example.swish", "decomposition_subgraph_index": swish}
    attributes = bytes(flexbuffers.Dumps({}))
    return m.op(
        Kind.STABLEHLO_COMPOSITE, x, shape=x.shape, composite_attributes=attributes, **options
    )
