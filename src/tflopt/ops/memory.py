"""How much memory a graph's computed tensors need, given the order of its operators."""

from collections.abc import Sequence
from itertools import accumulate

from tflopt.ir import Graph, Op, Tensor


def lifetimes(graph: Graph, order: Sequence[Op]) -> dict[Tensor, tuple[int, int]]:
    """The first and the last step at which each input and each result must be held."""
    spans = dict.fromkeys(graph.inputs, (0, 0))
    for step, op in enumerate(order):
        spans |= {tensor: (spans[tensor][0], step) for tensor in op.inputs if tensor in spans}
        spans |= dict.fromkeys(op.outputs, (step, step))
    last = max(len(order) - 1, 0)
    return spans | {t: (spans[t][0], last) for t in graph.outputs + graph.exposed if t in spans}


def live_bytes(graph: Graph) -> list[int]:
    """At each operator, with dynamic axes at their stored sizes. Decoded weights do not count."""
    changes = [0] * (len(graph.ops) + 2)
    for tensor, (first, last) in lifetimes(graph, graph.ops).items():
        if not tensor.is_constant:
            changes[first] += tensor.nbytes
            changes[last + 1] -= tensor.nbytes
    return list(accumulate(changes))[: max(len(graph.ops), 1)]
