"""Which operators have or see side effects."""

from tflopt.ir import DType, Graph, Op
from tflopt.ops.table import spec_of


def has_side_effects(op: Op) -> bool:
    """The operators of the graphs that it calls must already be marked."""
    return (
        spec_of(op).side_effects
        or any(t.is_variable or t.dtype is DType.RESOURCE for t in op.inputs + op.outputs)
        or any(inner.pinned for callee in op.subgraphs for inner in callee.ops)
    )


def pin_side_effects(graph: Graph) -> None:
    ordered = {op for edge in graph.control_edges for op in edge}
    for op in graph.ops:
        op.pinned = op in ordered or has_side_effects(op)
