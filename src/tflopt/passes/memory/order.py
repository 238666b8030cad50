"""Orders the operators so that few bytes are needed at once."""

from __future__ import annotations

from bisect import insort
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from tflopt.ir import Model, Op, Tensor
from tflopt.passes.memory.plan import reachable_arena
from tflopt.rewrite import Editor, Refusal, Stage, declare, model_rule
from tflopt.targets.arena import arena_bytes
from tflopt.targets.in_place import premature_overwrites
from tflopt.targets.micro_kernels import is_view, overwritable, scratch_sizes

declare("order_for_memory", "Runs the operators in the order that needs the smallest arena.")

_WIDEST_BEAM = 32
_MOST_STATES = 10_000
_MOST_CHOICES = 8
_LEAST_GAIN = 0.995


@model_rule("order_for_memory", stage=Stage.FINISH, targets=("micro",))
def order_operators(model: Model, edit: Editor) -> None:
    """Finishes a branch before it starts the next, or whatever else lowers the peak."""
    if (order := best_order(model)) != model.main.ops:
        if any(premature_overwrites(order)):
            raise Refusal("in the better order, LiteRT would overwrite a tensor that is needed")
        model.main.reorder(order)
        edit.record(model.main)


def best_order(model: Model) -> list[Op]:
    """It searches again from each better order, so that a second run finds nothing."""
    order, arena = model.main.ops, 0
    while better := _Search(model, order).lower_peak():
        arena, smaller = arena or reachable_arena(model, order), reachable_arena(model, better)
        if smaller >= arena * _LEAST_GAIN:
            break
        order, arena = better, smaller
    return order


class _State(NamedTuple):
    """The operators that have run are the bits of `done`."""

    peak: int
    live: int
    done: int
    last: int = -1
    before: _State | None = None


class _Search:
    """A beam search over sets of finished operators, which are numbered in the given order."""

    def __init__(self, model: Model, ops: Sequence[Op]) -> None:
        self._model, self._ops = model, ops
        numbers = {op: number for number, op in enumerate(ops)}
        self._needs: nx.DiGraph[int] = nx.DiGraph()
        self._needs.add_nodes_from(range(len(ops)))
        readers: dict[Tensor, int] = dict.fromkeys(model.main.inputs, 0)
        for number, op in enumerate(ops):
            for tensor in filter(readers.__contains__, op.inputs):
                readers[tensor] |= 1 << number
                if tensor.producer:
                    self._needs.add_edge(number, numbers[tensor.producer])
            readers |= dict.fromkeys(op.outputs, 0)
        self._needs.add_edges_from(pairwise(numbers[op] for op in reversed(ops) if op.pinned))
        for tensor in filter(readers.__contains__, model.main.outputs):
            readers[tensor] |= 1 << len(ops)
        self._waits = [sum(1 << n for n in self._needs.succ[number]) for number in self._needs]
        self._start = sum(arena_bytes(tensor) for tensor in model.main.inputs if readers[tensor])
        self._made = [sum(map(arena_bytes, op.outputs)) for op in ops]
        self._scratch = [sum(scratch_sizes(op)) for op in ops]
        self._touched = [
            [
                (readers[t], arena_bytes(t), t in ([op.input] if is_view(op) else overwritable(op)))
                for t in dict.fromkeys(op.inputs + op.outputs)
                if t in readers
            ]
            for op in ops
        ]

    def lower_peak(self) -> list[Op] | None:
        given = self._follow(range(len(self._ops)))
        everything = (1 << len(self._ops) + 1) - 1
        # No order is below what one operator needs for itself, which is what it frees as the last.
        alone = (self._step(_State(0, 0, everything), number) for number in self._needs)
        floor = max((state.peak - state.live for state in alone), default=0)
        if given.peak <= floor:
            return None
        deep = self._follow(self._depth_first())
        best = min(given, deep, key=lambda state: state.peak)
        best = self._beam(best, floor) or best
        return None if best is given else [self._ops[number] for number in _path(best)]

    def _depth_first(self) -> Iterator[int]:
        ends = [number for number in self._needs if not self._needs.pred[number]]
        rooted = self._needs.copy()
        rooted.add_edges_from((-1, end) for end in ends)
        return (number for number in nx.dfs_postorder_nodes(rooted, -1) if number >= 0)

    def _follow(self, numbers: Iterable[int]) -> _State:
        state = _State(0, self._start, 0)
        for number in numbers:
            state = self._step(state, number)
        return state

    def _step(self, state: _State, number: int) -> _State:
        done, made = state.done | 1 << number, self._made[number]
        dying = [entry for entry in self._touched[number] if entry[0] & done == entry[0]]
        is_in_place = any(may_host for _, _, may_host in dying)
        during = state.live + self._scratch[number] + (0 if is_in_place else made)
        live = state.live + made - sum(size for _, size, _ in dying)
        return _State(max(state.peak, during), live, done, number, state)

    def _beam(self, known: _State, floor: int) -> _State | None:
        """An order with a lower peak than `known`. It tries what comes early in that one."""
        numbers = _path(known)
        places = {number: place for place, number in enumerate(numbers)}
        width = min(_WIDEST_BEAM, _MOST_STATES // len(places) + 1)
        first = [place for number, place in places.items() if not self._waits[number]]
        beam = [(_State(floor, self._start, 0), first)]
        for _ in places:
            reached: dict[int, tuple[_State, list[int]]] = {}
            for state, ready in beam:
                for place in ready[:_MOST_CHOICES]:
                    after = self._step(state, numbers[place])
                    if after.peak < reached.get(after.done, (known,))[0].peak:
                        reached[after.done] = after, ready
            kept = sorted(reached.values(), key=lambda entry: (entry[0].live, entry[0].peak))
            beam = [(state, ready.copy()) for state, ready in kept[:width]]
            for state, ready in beam:
                ready.remove(places[state.last])
                for number in self._needs.pred[state.last]:
                    if self._waits[number] & state.done == self._waits[number]:
                        insort(ready, places[number])
        return min((state for state, _ in beam), key=lambda state: state.peak, default=None)


def _path(state: _State) -> list[int]:
    numbers = []
    while state.before:
        numbers.append(state.last)
        state = state.before
    return numbers[::-1]
