"""Two Flex operators that LiteRT has kernels for."""

from tflopt.recipes import Sketch

EXPECT = "MUL=1 TANH=1 CUSTOM(FlexMul)=0 CUSTOM(FlexTanh)=0"


def build(m: Sketch):
    return m.custom("FlexTanh", *m.custom("FlexMul", m.input((2, 3)), m.input((3,))))
