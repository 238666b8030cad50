"""Spreads a layout from one value as far as it can go, and prices the result."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import count
from typing import NamedTuple

from tflopt.ir import DType, Op, Tensor
from tflopt.ir.views import View
from tflopt.passes.layout.cut import Layout, cheapest_change
from tflopt.passes.layout.flexible import Flexible
from tflopt.passes.layout.frames import Arrangement
from tflopt.passes.layout.values import Value, Values
from tflopt.passes.movement.moves import transposed_rank
from tflopt.rewrite import Refusal

# An operator costs 1, so that any saving in bytes outweighs all savings in operators.
_BYTE = 1 << 20
_PROHIBITIVE = 1 << 70
_TRANSPOSABLE = (DType.FLOAT32, DType.INT8, DType.UINT8, DType.INT16)
"""The types that accelerators and microcontrollers transpose."""


class Move(NamedTuple):
    """An operator in its new layout."""

    flexible: Flexible
    way: Arrangement
    demands: Mapping[tuple[Tensor, int], View]
    """For each tensor that is not constant, and its slot: the view of its value that it becomes."""

    def demands_of(self, tensor: Tensor) -> list[View | None]:
        """None where the operator still needs the tensor as it is."""
        slots = () if tensor.is_constant else self.flexible.slots.get(tensor, ())
        views: list[View | None] = [self.demands[tensor, slot] for slot in slots]
        return [*views, None] if tensor in self.flexible.indices else views


Region = dict[Op, Move]


class Explorer:
    """Finds the regions of one graph. `flexible` says which operators may take part."""

    def __init__(self, flexible: Callable[[Op], Flexible | None], max_rank: int) -> None:
        self.values = Values()
        self._flexible = flexible
        self._max_rank = max_rank
        self._tried: set[tuple[Op, Arrangement]] = set()

    def spread(self, value: Value, view: View) -> Region:
        """Empty if an earlier region covered the same ground, which keeps the work linear."""
        if all((op, move.way) in self._tried for op, move in self._moves(value, view, {})):
            return {}
        region: Region = {}
        serials, reached = count(), {value}
        waiting = [(0, next(serials), value, view)]
        while waiting:
            *_, value, view = heapq.heappop(waiting)
            for op, move in self._moves(value, view, region):
                region[op] = move
                self._tried.add((op, move.way))
                for (tensor, _), demand in move.demands.items():
                    if (other := self.values.of(tensor)) not in reached:
                        reached.add(other)
                        # Large tensors go first: a small one says little about its unit axes.
                        heapq.heappush(waiting, (-tensor.elements, next(serials), other, demand))
        return region

    def best_part(self, region: Region) -> Region:
        """The operators whose change leaves the fewest bytes to move."""
        numbers = {op: number for number, op in enumerate(region)}
        values = touched_values(region, self.values)
        choices = [choice for value in values for choice in _choices(value, region, numbers)]
        ops = list(region)
        return {ops[at]: region[ops[at]] for at in cheapest_change(choices, len(ops))}

    def _moves(self, value: Value, view: View, done: Region) -> Iterator[tuple[Op, Move]]:
        for op, tensor, _ in value.uses:
            flexible = self._flexible(op) if op and op not in done else None
            if flexible and tensor in flexible.slots:
                try:
                    move = self._move(flexible, tensor, value.views[tensor].to(view))
                except Refusal:
                    continue
                if move:
                    yield flexible.op, move

    def _move(self, flexible: Flexible, tensor: Tensor, change: View) -> Move | None:
        if not change.keeps_order and (perm := change.as_perm(tensor.shape)):
            change = View.transposing(tensor.shape, perm)
        way = flexible.following(flexible.slots[tensor][0], change, self._max_rank)
        if way is None:
            return None
        demands = {
            (t, slot): self.values.of(t).views[t].then(way.views[slot])
            for slot, t in enumerate(flexible.tensors)
            if not t.is_constant
        }
        return Move(flexible, way, demands)


def touched_values(region: Region, values: Values) -> list[Value]:
    return list(dict.fromkeys(values.of(t) for move in region.values() for t, _ in move.demands))


def _choices(value: Value, region: Region, numbers: Mapping[Op, int]) -> list[list[Layout]]:
    """Each order of its elements costs a copy, and each shape an operator."""
    can_move = value.root.dtype in _TRANSPOSABLE or transposed_rank(value.moves)
    price = value.root.nbytes * _BYTE if can_move else _PROHIBITIVE
    orders = defaultdict[Hashable, Layout](lambda: Layout(price))
    shapes = defaultdict[Hashable, Layout](lambda: Layout(1))

    def layouts(view: View) -> tuple[Layout, Layout]:
        return orders[view.order], shapes[view]

    for op, tensor, _ in value.uses:
        present = value.views[tensor]
        if op is None or op not in region:
            for layout in layouts(present):
                layout.is_fixed = True
            continue
        for layout in layouts(present):
            layout.if_staying.add(numbers[op])
        for view in region[op].demands_of(tensor):
            for layout in layouts(view or present):
                layout.if_changing.add(numbers[op])
    return [list(orders.values()), list(shapes.values())]
