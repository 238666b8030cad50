"""Checks a plan by acting out an inference. It shares no lifetimes with the planner."""

from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Graph, Op, Tensor
from tflopt.targets.arena import ALIGNMENT, Offsets, arena_bytes
from tflopt.targets.micro_kernels import is_view, overwritable


def plan_fault(graph: Graph, order: Sequence[Op], offsets: Offsets) -> str | None:
    """Why the plan would give wrong results, if it would."""
    for tensor, offset in offsets.items():
        if offset < 0 or offset % ALIGNMENT:
            return f"'{tensor.name}' has the offset {offset}"
    memory, state = _Memory(offsets), [tensor for tensor in offsets if tensor.is_variable]
    try:
        memory.write(state)
        memory.run(graph, order)
        memory.read(state)
    except Refusal as fault:
        return str(fault)
    return None


class _Memory:
    """Cells between the tensors' edges, each stamped with the value that was last written."""

    def __init__(self, offsets: Offsets) -> None:
        self._offsets = offsets
        ends = {tensor: (start, start + arena_bytes(tensor)) for tensor, start in offsets.items()}
        edges = {edge: n for n, edge in enumerate(sorted(set(chain(*ends.values()))))}
        cells = np.zeros(len(edges), np.int64)
        self._cells = {t: cells[edges[start] : edges[end]] for t, (start, end) in ends.items()}
        self._stamps: dict[Tensor, int] = {}
        self._clock = count(1)

    def run(self, graph: Graph, order: Sequence[Op]) -> None:
        self.write(graph.inputs)
        self.read(graph.inputs)
        for op in order:
            self.read(op.inputs)
            address = self._offsets.get(op.output) if op.outputs else None
            if is_view(op) and address is not None and self._offsets.get(op.input) == address:
                self._stamps[op.output] = self._stamps.get(op.input, -1)
                continue
            given_up = [t for t in overwritable(op) if self._offsets.get(t) == address]
            self.write(op.outputs)
            for callee in op.subgraphs:
                self.run(callee, callee.ops)
            self.read([*(tensor for tensor in op.inputs if tensor not in given_up), *op.outputs])
        self.read(graph.outputs)

    def write(self, tensors: Iterable[Tensor]) -> None:
        for tensor in filter(self._cells.__contains__, tensors):
            self._cells[tensor][:] = self._stamps[tensor] = next(self._clock)

    def read(self, tensors: Iterable[Tensor]) -> None:
        for tensor in filter(self._cells.__contains__, tensors):
            if (self._cells[tensor] != self._stamps.get(tensor, -1)).any():
                raise Refusal(f"'{tensor.name}' is overwritten while it is needed")
