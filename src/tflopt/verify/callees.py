"""The graphs that operators call."""

from collections.abc import Iterable, Sequence

from tflopt.ir import Graph, Op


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


def with_called(ops: Sequence[Op]) -> list[Op]:
    return [*ops, *(op for graph in called_graphs(ops) for op in graph.ops)]
