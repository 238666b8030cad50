"""Finds offsets for the main graph's tensors, tighter than Micro's own planner does."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tflopt.ir import Tensor
from tflopt.targets.arena import Arena, Buffer, Demand, Offsets
from tflopt.targets.micro_kernels import is_view, overwritable

Block = list[Buffer]
"""Buffers at one address, one after another in time and each smaller than the one before."""

_MOST_ROUNDS = 40
_MOST_PLACEMENTS = 20_000
_BRIEF_STEPS = {1: 2, 2: 4, 3: 8}
"""The attempts that alternate, and the longest life that each takes for a link of a chain."""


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
        """Places the blocks in several orders, and takes the best."""
        blocks, floor = self._blocks, max(self.totals)
        ranks = [float(block[0].size) for block in blocks]
        attempts: list[tuple[int, list[int]]] = []
        for attempt in range(min(_MOST_ROUNDS, _MOST_PLACEMENTS // max(len(blocks), 1) + 2)):
            if attempt in _BRIEF_STEPS:
                attempts.append(self._place(self._alternating(_BRIEF_STEPS[attempt])))
            else:
                attempts.append(self._place(sorted(range(len(blocks)), key=lambda n: -ranks[n])))
                for index, place in enumerate(attempts[-1][1]):
                    if place + blocks[index][0].size > floor:  # It goes earlier next time.
                        ranks[index] = ranks[index] * 1.5 + floor / 20
            if attempts[-1][0] <= floor:
                break
        _, places = min(attempts)
        return {tensor: places[index] for tensor, index in self._block_of.items()}

    def _place(self, order: Iterable[int]) -> tuple[int, list[int]]:
        """The arena's size, and each block's offset."""
        arena, places = Arena(sum(map(len, self._blocks))), [0] * len(self._blocks)
        for index in order:
            places[index] = arena.lowest_gap(self._blocks[index])
            for buffer in self._blocks[index]:
                arena.put(buffer, places[index])
        return arena.size, places

    def _alternating(self, brief: int) -> list[int]:
        """Lasting blocks first, then every other link of the chain, then the links in between."""
        spans = [(block[0].first, block[-1].last, n) for n, block in enumerate(self._blocks)]
        lasting, low, high = [], [], []
        taken_until = -1
        for first, last, index in sorted(spans):
            if last - first > brief:
                lasting.append((-last, index))
            elif first > taken_until:
                low.append(index)
                taken_until = last
            else:
                high.append(index)
        return [index for _, index in sorted(lasting)] + low + high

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
