"""Finds offsets for the main graph's tensors, tighter than Micro's own planner does."""

from collections import Counter
from collections.abc import Iterator

from tflopt.ir import Tensor
from tflopt.targets.arena import Arena, Buffer, Demand, Offsets
from tflopt.targets.micro_kernels import is_view, overwritable

Block = list[Buffer]
"""Buffers at one address, one after another in time and each smaller than the one before."""

_MOST_ROUNDS = 40
_MOST_PLACEMENTS = 20_000


class Packing:
    """A RESHAPE shares its input's address, and an elementwise result takes that of an operand."""

    def __init__(self, demand: Demand) -> None:
        self.demand = demand
        self._blocks: list[Block] = []
        self._block_of: dict[Tensor, int] = {}
        self._share_addresses()
        loads = (load for block in self._blocks for load in _loads(block))
        self.totals = demand.timeline.total(loads)
        """The bytes in use at each step. No plan can be smaller than the most of them."""

    def offsets(self) -> Offsets:
        """Places the blocks in turn, then again with those that ended too high going earlier."""
        blocks, floor = self._blocks, max(self.totals)
        ranks = [float(block[0].size) for block in blocks]
        attempts = []
        for _ in range(min(_MOST_ROUNDS, _MOST_PLACEMENTS // max(len(blocks), 1) + 1)):
            arena, places = Arena(sum(map(len, blocks))), [0] * len(blocks)
            for index in sorted(range(len(blocks)), key=lambda index: -ranks[index]):
                places[index] = arena.lowest_gap(blocks[index])
                for buffer in blocks[index]:
                    arena.put(buffer, places[index])
            attempts.append((arena.size, places))
            if arena.size <= floor:
                break
            for index, block in enumerate(blocks):
                if places[index] + block[0].size > floor:
                    ranks[index] = ranks[index] * 1.5 + floor / 20
        _, places = min(attempts)
        return {tensor: places[index] for tensor, index in self._block_of.items()}

    def _share_addresses(self) -> None:
        demand, graph = self.demand, self.demand.model.main
        buffers = {buffer.tensor: buffer for buffer in demand.buffers if buffer.tensor}
        held = Counter[int]()
        """The step until which each block's values are needed."""

        def add(tensor: Tensor, host: Tensor | None = None) -> None:
            if (buffer := buffers.pop(tensor, None)) is None:
                return
            index = self._block_of[tensor] = self._block_of[host] if host else len(self._blocks)
            if not host:
                self._blocks.append([buffer])
            elif (tail := self._blocks[index][-1]).size == buffer.size:
                self._blocks[index][-1] = tail._replace(last=max(tail.last, buffer.last))
            else:
                self._blocks[index].append(buffer)
            held[index] = max(held[index], buffer.last + (tensor in outputs))

        outputs = set(graph.outputs)
        for tensor in graph.inputs:
            add(tensor)
        for op in demand.order:
            step, _ = demand.timeline.ops[op]
            hosts = [op.input] if is_view(op) else overwritable(op)
            placed = (t for t in hosts if t in self._block_of)
            host = next((t for t in placed if is_view(op) or held[self._block_of[t]] == step), None)
            for tensor in op.outputs:
                add(tensor, host)
        # Micro places the rest itself. They take part so that gaps are left for them.
        rest = [*buffers.values(), *(buffer for buffer in demand.buffers if not buffer.tensor)]
        self._blocks += ([buffer] for buffer in sorted(rest, key=lambda buffer: buffer[:3]))


def _loads(block: Block) -> Iterator[tuple[int, int, int]]:
    """A later buffer starts inside the one before it."""
    for number, (size, first, last, _) in enumerate(block):
        yield size, first + bool(number), last
