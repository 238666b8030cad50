"""Only the second branch can be taken."""

from tflopt.ir import Kind
from tflopt.recipes import Sketch

EXPECT = "IF=0 TANH=0 ABS=1"


def build(m: Sketch):
    x = m.input((2, 4))
    then = m.callee("then", lambda m, x: m.op(Kind.TANH, x), x)
    otherwise = m.callee("else", lambda m, x: m.op(Kind.ABS, x), x)
    branches = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
    return m.op(Kind.IF, False, x, like=x, shape=x.shape, **branches)
