"""Decides which operators change their layout, as a minimum cut."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf

import networkx as nx
from networkx.algorithms.flow import boykov_kolmogorov

_STAYS, _CHANGES = -1, -2
_Edges = tuple[tuple[tuple[int, int], float], ...]


@dataclass
class Layout:
    """One way to hold a value. It is paid for once if any operator, given by number, needs it."""

    price: int
    is_fixed: bool = False
    if_staying: set[int] = field(default_factory=set)
    if_changing: set[int] = field(default_factory=set)

    @property
    def is_certain(self) -> bool:
        return self.is_fixed or not self.if_staying.isdisjoint(self.if_changing)


def cheapest_change(choices: Sequence[Sequence[Layout]], count: int) -> list[int]:
    """The operators to change, of `count`. Each choice lists one value's possible layouts.

    A layout that both staying and changing operators need counts twice. That overrates only
    changes, so the answer never costs more than no change does.
    """
    if all(_is_least(choice, changing=False) for choice in choices):
        return []
    if all(_is_least(choice, changing=True) for choice in choices):
        return list(range(count))
    layouts = (layout for choice in choices for layout in choice if not layout.is_certain)
    return list(_changing_side(_edges(layouts, count), count))


def _edges(layouts: Iterable[Layout], count: int) -> _Edges:
    """An edge costs its capacity if its start stays and its end changes.

    The first operator to need a layout pays for it, and the others do only where it does not.
    What an operator pays either way drops out, so that little has to flow through a long region.
    """
    extra_if_changing = [0] * count
    capacities: defaultdict[tuple[int, int], float] = defaultdict(int)
    hubs = itertools.count(count)
    for layout in layouts:
        for ops, sign in ((layout.if_changing, 1), (layout.if_staying, -1)):
            if not ops:
                continue
            first, *others = sorted(ops)
            extra_if_changing[first] += sign * layout.price
            if others:
                hub = next(hubs) if len(others) > 1 else others.pop()
                for start, end, price in [
                    (first, hub, layout.price),
                    *((hub, o, inf) for o in others),
                ]:
                    capacities[(start, end) if sign > 0 else (end, start)] += price
    for op, extra in enumerate(extra_if_changing):
        if extra:
            capacities[(_STAYS, op) if extra > 0 else (op, _CHANGES)] = abs(extra)
    return tuple(capacities.items())


@lru_cache(maxsize=64)  # The blocks of a network pose the same problem again and again.
def _changing_side(edges: _Edges, count: int) -> tuple[int, ...]:
    network: nx.DiGraph[int] = nx.DiGraph()
    network.add_nodes_from([_STAYS, _CHANGES])
    network.add_edges_from((*ends, {"capacity": capacity}) for ends, capacity in edges)
    _, (_, changing) = nx.minimum_cut(network, _STAYS, _CHANGES, flow_func=boykov_kolmogorov)
    return tuple(op for op in range(count) if op in changing)


def _is_least(choice: Sequence[Layout], changing: bool) -> bool:
    """Whether the value needs as few layouts as it can, when all operators change or none does."""
    needed = [c for c in choice if c.is_certain or (c.if_changing if changing else c.if_staying)]
    return len(needed) == 1 or all(layout.is_certain for layout in needed)
