"""The graphs that operators call."""

from collections.abc import Collection, Iterable

from tflopt.ir.graph import Graph
from tflopt.ir.op import Op


def called_graphs(ops: Iterable[Op]) -> list[Graph]:
    """Directly or not, each once."""
    graphs = list(dict.fromkeys(callee for op in ops for callee in op.subgraphs))
    seen = set(graphs)
    for graph in graphs:
        for callee in (callee for op in graph.ops for callee in op.subgraphs):
            if callee not in seen:
                seen.add(callee)
                graphs.append(callee)
    return graphs


def with_callees(ops: Collection[Op]) -> list[Op]:
    """These operators, and those of the graphs that they call."""
    return [*ops, *(op for graph in called_graphs(ops) for op in graph.ops)]
