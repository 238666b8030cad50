"""Decides which operators change their layout, as a minimum cut."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import networkx as nx
from networkx.algorithms.flow import boykov_kolmogorov

_STAYS, _CHANGES = -1, -2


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
    network: nx.DiGraph[int] = nx.DiGraph()
    network.add_nodes_from([_STAYS, _CHANGES, *range(count)])
    for layout in (layout for choice in choices for layout in choice if not layout.is_certain):
        # Edges without a capacity cannot be cut.
        if layout.if_changing:
            network.add_edge(_STAYS, hub := len(network), capacity=layout.price)
            network.add_edges_from((hub, op) for op in layout.if_changing)
        if layout.if_staying:
            network.add_edge(hub := len(network), _CHANGES, capacity=layout.price)
            network.add_edges_from((op, hub) for op in layout.if_staying)
    _, (_, changing) = nx.minimum_cut(network, _STAYS, _CHANGES, flow_func=boykov_kolmogorov)
    return [op for op in range(count) if op in changing]


def _is_least(choice: Sequence[Layout], changing: bool) -> bool:
    """Whether the value needs as few layouts as it can, when all operators change or none does."""
    needed = [c for c in choice if c.is_certain or (c.if_changing if changing else c.if_staying)]
    return len(needed) == 1 or all(layout.is_certain for layout in needed)
