"""The graphs that operators call."""

from collections.abc import Collection, Iterable

import networkx as nx

from tflopt.errors import InputError
from tflopt.ir.graph import Graph
from tflopt.ir.op import Op

_DEEPEST = 64
_MOST_SHARING = 16
_SPARE_OPERATORS = 100_000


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


def callees_first(graphs: Collection[Graph]) -> list[Graph]:
    """Raises `nx.NetworkXUnfeasible` if they call each other recursively."""
    callers: nx.DiGraph[Graph] = nx.DiGraph()
    callers.add_nodes_from(graphs)
    callers.add_edges_from((callee, g) for g in graphs for op in g.ops for callee in op.subgraphs)
    return list(nx.topological_sort(callers))


def require_affordable_calls(graphs: Collection[Graph]) -> None:
    """Shape inference recurses into calls. Inlining and memory plans also spell out each one."""
    most = _SPARE_OPERATORS + _MOST_SHARING * sum(len(graph.ops) for graph in graphs)
    depths: dict[Graph, int] = {}
    unfolded: dict[Graph, int] = {}
    for graph in callees_first(graphs):
        callees = [callee for op in graph.ops for callee in op.subgraphs]
        depths[graph] = max((depths[callee] + 1 for callee in callees), default=0)
        unfolded[graph] = len(graph.ops) + sum(unfolded[callee] for callee in callees)
        if depths[graph] > _DEEPEST:
            raise InputError(f"the model's subgraphs are nested over {_DEEPEST} deep")
        if unfolded[graph] > most:
            raise InputError(f"the model's calls unfold to over {most:,} operators")


def with_callees(ops: Collection[Op]) -> list[Op]:
    """These operators, and those of the graphs that they call."""
    return [*ops, *(op for graph in called_graphs(ops) for op in graph.ops)]
