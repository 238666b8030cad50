"""Checks a plan by acting out an inference. It shares no lifetimes with the planner."""

from collections.abc import Iterable, Sequence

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
    def __init__(self, offsets: Offsets) -> None:
        self._offsets = offsets
        self._intact: dict[Tensor, tuple[int, int]] = {}

    def run(self, graph: Graph, order: Sequence[Op]) -> None:
        self.write(graph.inputs)
        self.read(graph.inputs)
        for op in order:
            self.read(op.inputs)
            address = self._offsets.get(op.output) if op.outputs else None
            if is_view(op) and address is not None and self._offsets.get(op.input) == address:
                self._intact[op.output] = self._intact[op.input]
                continue
            given_up = [t for t in overwritable(op) if self._offsets.get(t) == address]
            self.write(op.outputs)
            for callee in op.subgraphs:
                self.run(callee, callee.ops)
            self.read([*(tensor for tensor in op.inputs if tensor not in given_up), *op.outputs])
        self.read(graph.outputs)

    def write(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if (start := self._offsets.get(tensor)) is not None:
                end = start + arena_bytes(tensor)
                places = self._intact.items()
                for lost in [t for t, (low, high) in places if low < end and start < high]:
                    del self._intact[lost]
                self._intact[tensor] = start, end

    def read(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if tensor in self._offsets and tensor not in self._intact:
                raise Refusal(f"'{tensor.name}' is overwritten while it is needed")
