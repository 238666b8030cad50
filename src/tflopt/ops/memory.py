"""How much memory a graph's computed tensors need, given the order of its operators."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from tflopt.ir import Graph, Op, Tensor

Span = tuple[int, int]
"""A first and a last step."""


class Timeline:
    """When each input and result must be held, counted in steps as Micro counts them.

    The inputs arrive at step 0 and each operator takes a step. A call lasts until the graphs that
    it calls have taken theirs.
    """

    def __init__(self, graph: Graph, order: Sequence[Op]) -> None:
        self.tensors: dict[Tensor, Span] = {}
        self.ops: dict[Op, Span] = {}
        self.end = 0
        self._run(graph, order)

    def total(self, loads: Iterable[tuple[int, int, int]]) -> list[int]:
        """The sum at each step of sizes that last from a first to a last step."""
        changes = [0] * (self.end + 2)
        for size, first, last in loads:
            if 0 <= first <= last:
                changes[first] += size
                changes[last + 1] -= size
        return list(accumulate(changes))[:-1]

    def during(self, op: Op, totals: Sequence[int]) -> int:
        first, last = self.ops[op]
        return max(totals[first : last + 1])

    def _run(self, graph: Graph, order: Sequence[Op]) -> None:
        self._hold(graph.inputs)
        for op in order:
            self.end += 1
            start = self.ops.get(op, (self.end,))[0]
            self._hold(op.outputs)
            for callee in op.subgraphs:
                self.end += 1
                self._run(callee, callee.ops)
            self._hold(tensor for tensor in op.inputs + op.outputs if tensor in self.tensors)
            self.ops[op] = start, self.end
        self._hold(tensor for tensor in graph.outputs if tensor in self.tensors)

    def _hold(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            self.tensors[tensor] = self.tensors.get(tensor, (self.end,))[0], self.end


def live_bytes(graph: Graph) -> list[int]:
    """At each operator, with dynamic axes at their stored sizes. Decoded weights do not count."""
    timeline = Timeline(graph, graph.ops)
    spans = timeline.tensors.items()
    totals = timeline.total((t.nbytes, *span) for t, span in spans if not t.is_constant)
    return [timeline.during(op, totals) for op in graph.ops] or totals
