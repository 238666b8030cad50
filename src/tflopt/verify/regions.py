"""Cuts two matched graphs into regions, at the tensors that they share."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from networkx.utils import UnionFind

from tflopt.ir import Op, Tensor
from tflopt.verify.links import Link, has_values
from tflopt.verify.matching import Matching, is_stateful

_STATE = "state"


@dataclass(eq=False)
class Region:
    """Operators of both graphs that must turn the same values into the same results."""

    targets: list[Link] = field(default_factory=list)
    old_ops: list[Op] = field(default_factory=list)
    new_ops: list[Op] = field(default_factory=list)
    """Like `old_ops`, with those that only prepare its constants."""
    reads: dict[Tensor, Link] = field(default_factory=dict)
    """The shared tensors that the candidate's side is given."""
    old_reads: dict[Tensor, None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.targets[0].old.name if self.targets else _STATE

    @property
    def old_results(self) -> set[Tensor]:
        return {tensor for op in self.old_ops for tensor in op.outputs}

    @property
    def starts(self) -> set[Tensor]:
        """Where the original's rounding starts to count: not at what only its own side reads."""
        read_by_both = {link.old for link in self.reads.values()}
        return self.old_reads.keys() - (self.old_results - read_by_both)

    @property
    def traced(self) -> list[Tensor]:
        """The tensors of the original whose values it takes to check it."""
        links = [*self.targets, *self.reads.values()]
        return list(dict.fromkeys([*(link.old for link in links), *self.old_reads]))


def find_regions(matching: Matching) -> list[Region]:
    """In the candidate's execution order."""
    anchors = {new: link for new, link in matching.links.items() if has_values(new)}
    old_anchors = {link.old for link in anchors.values()}
    unchanged = {op for twins in matching.twins.items() for op in twins}
    targets = dict.fromkeys(matching.targets)
    roots: dict[Link | str, list[Op | None]] = {}
    graphs = matching.pair.old, matching.pair.new
    if not matching.keeps_state:
        # What one call stores, the next one reads, so all that touches state is one region.
        state = [op for graph in graphs for op in graph.ops if is_stateful(op)]
        roots[_STATE] = [*state]
        targets |= {anchors[t]: None for op in state for t in op.outputs if t in anchors}
        unchanged.difference_update(state)
    roots |= {f"effect {index}": [op] for index, op in enumerate(matching.lone_effects)}
    for link in targets:
        is_read = anchors.get(link.new, link) != link
        is_old_read = link.old in old_anchors and link.old.producer in unchanged
        roots[link] = [
            None if is_read else link.new.producer,
            None if is_old_read else link.old.producer,
        ]

    shared = {*anchors, *old_anchors}
    groups = _groups(roots, shared, matching.fixed)
    regions = [_region(matching, members, anchors, shared) for members in groups]
    return sorted(
        regions, key=lambda region: max((op.position for op in region.new_ops), default=0)
    )


def _groups(
    roots: dict[Link | str, list[Op | None]], shared: set[Tensor], fixed: set[Tensor]
) -> Iterator[list[Link | str | Op]]:
    """Joins each root with the operators behind it, back to shared tensors and constants."""
    sets: UnionFind[Link | str | Op] = UnionFind()
    seen: dict[Link | str | Op, None] = dict.fromkeys(roots)
    waiting: list[tuple[Link | str | Op, Op]] = [
        (key, op) for key, ops in roots.items() for op in ops if op
    ]
    while waiting:
        user, op = waiting.pop()
        sets.union(user, op)
        if op not in seen:
            seen[op] = None
            inner = (t for t in op.operands if t not in shared and t not in fixed)
            waiting += [(op, tensor.producer) for tensor in inner if tensor.producer]
    groups = defaultdict(list)
    for member in seen:
        groups[sets[member]].append(member)
    yield from groups.values()


def _region(
    matching: Matching,
    members: list[Link | str | Op],
    anchors: dict[Tensor, Link],
    shared: set[Tensor],
) -> Region:
    region = Region([member for member in members if isinstance(member, Link)])
    ops = dict.fromkeys(member for member in members if isinstance(member, Op))
    waiting = list(ops)
    while waiting:
        for tensor in waiting.pop().operands:
            if tensor in matching.fixed and tensor.producer and tensor.producer not in ops:
                ops[tensor.producer] = None
                waiting.append(tensor.producer)
    for op in sorted(ops, key=lambda op: (op.position, op.serial)):
        (region.old_ops if op.graph is matching.pair.old else region.new_ops).append(op)
    results = [(link.old, link.new) for link in region.targets]
    passed = [tensor for pair in results for tensor in pair if tensor.producer not in ops]
    for tensor in (*(t for op in ops for t in op.operands), *passed):
        if tensor in anchors:
            region.reads[tensor] = anchors[tensor]
        elif tensor in shared:
            region.old_reads[tensor] = None
    return region
