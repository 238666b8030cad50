"""How Micro lays out the planned part of its arena, with or without an offline plan."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from tflopt.errors import ExpectationError
from tflopt.ir import Model, Op, Tensor
from tflopt.ops.memory import Timeline
from tflopt.targets.micro_kernels import scratch_sizes

PLAN = "OfflineMemoryAllocation"
ALIGNMENT = 16

Offsets = Mapping[Tensor, int]
"""An offline plan. Micro places the other tensors, and all scratch buffers, in the gaps."""

_ONLINE = -1
_NEVER = (-1, -1)
_FAR = np.array([np.iinfo(np.int64).max])
_HUGE = 1 << 40


class Buffer(NamedTuple):
    size: int
    first: int
    last: int
    tensor: Tensor | None = None
    """None for a kernel's scratch buffer."""


class Arena:
    """Up to `capacity` buffers at their offsets."""

    def __init__(self, capacity: int) -> None:
        self.size = 0
        self._count = 0
        self._columns = np.empty((4, capacity), np.int64)

    def put(self, buffer: Buffer, offset: int) -> None:
        self.size = max(self.size, offset + buffer.size)
        self._columns[:, self._count] = buffer.first, buffer.last, offset, offset + buffer.size
        self._count += 1

    def lowest_gap(self, buffers: Iterable[Buffer]) -> int:
        """The first offset that is free for each of them."""
        since, until, starts, ends = self._columns[:, : self._count]
        blocked = [(b.size, ((since <= b.last) & (until >= b.first)).nonzero()) for b in buffers]
        latest = np.concatenate([starts[others] - size for size, others in blocked] + [_FAR])
        resumes = np.concatenate([ends[others] for _, others in blocked] + [_FAR])
        order = latest.argsort(kind="stable")
        # Before each obstacle, the offset that clears all those below it.
        offsets = np.maximum.accumulate(np.concatenate([[0], resumes[order[:-1]]]))
        return int(offsets[(offsets <= latest[order]).argmax()])


class Demand:
    """All that Micro must place when the main graph runs in `order`, which may hold staged ops."""

    def __init__(self, model: Model, order: Sequence[Op] | None = None) -> None:
        self.model = model
        self.order = model.main.ops if order is None else order
        self.timeline = Timeline(model.main, self.order)
        spans = self.timeline.tensors
        replaced = {tensor for op in model.main.ops for tensor in op.outputs} - spans.keys()
        tensors = dict.fromkeys([*file_tensors(model), *spans])
        self.buffers = [
            Buffer(size, *spans.get(tensor, _NEVER), tensor)
            for tensor in tensors
            if tensor.data is None and not tensor.is_variable and tensor not in replaced
            if (size := arena_bytes(tensor))
        ]
        for op, span in self.timeline.ops.items():
            self.buffers += (Buffer(_aligned(size), *span) for size in scratch_sizes(op) if size)

    def arena_size(self, offsets: Offsets) -> int:
        """Micro puts the largest buffer first, and the later of two equal ones."""
        arena, online = Arena(len(self.buffers) + len(offsets)), []
        for buffer in reversed(self.buffers):
            if buffer.tensor and buffer.tensor in offsets:
                arena.put(buffer, offsets[buffer.tensor])
            else:
                online.append(buffer)
        for tensor, offset in offsets.items():
            if tensor.is_variable:
                arena.put(Buffer(arena_bytes(tensor), 0, self.timeline.end), offset)
        for buffer in sorted(online, key=lambda buffer: -buffer.size):
            arena.put(buffer, arena.lowest_gap([buffer]))
        return arena.size


def arena_bytes(tensor: Tensor) -> int:
    """Micro believes the shape in the file."""
    shape = tensor.stored.get("shape")
    elements = tensor.elements if shape is None else prod(map(abs, shape.tolist()))
    return _aligned(tensor.dtype.byte_count(elements))


def _aligned(size: int) -> int:
    """Capped, so that no declared shape overflows a sum."""
    return min(-(-size // ALIGNMENT) * ALIGNMENT, _HUGE)


def file_tensors(model: Model) -> list[Tensor]:
    return [tensor for graph in model.graphs for tensor in graph.tensors]


def stored_offsets(model: Model) -> tuple[int, ...]:
    """The plan in the metadata: after a header, an offset for each tensor of the file."""
    blob = dict(model.metadata).get(PLAN, b"")
    return struct.unpack_from(f"<{len(blob) // 4}i", blob)[3:]


def as_offsets(pairs: Iterable[tuple[Tensor, int]]) -> Offsets:
    return {tensor: offset for tensor, offset in pairs if offset != _ONLINE and tensor.data is None}


def current_plan(model: Model) -> Offsets | None:
    """None if the metadata has no plan, or one for another number of tensors."""
    tensors, offsets = file_tensors(model), stored_offsets(model)
    return as_offsets(zip(tensors, offsets, strict=True)) if len(tensors) == len(offsets) else None


def encode_plan(model: Model, offsets: Offsets) -> bytes:
    numbers = [offsets.get(tensor, _ONLINE) for tensor in file_tensors(model)]
    return struct.pack(f"<{3 + len(numbers)}i", 0, len(model.graphs), len(numbers), *numbers)


def planned_arena(model: Model) -> int:
    """The bytes that Micro reports as its arena's "head"."""
    return Demand(model).arena_size(current_plan(model) or {})


def enforce_arena(model: Model, limit: int, is_best_effort: bool) -> None:
    if (size := planned_arena(model)) > limit:
        advice = "" if is_best_effort else "; try -O3 --target micro"
        raise ExpectationError(
            f"the smallest arena reached is {size:,} bytes, over the budget of {limit:,}{advice}"
        )
