"""Finds what two graphs have in common, from the files and not from what the passes report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from tflopt.ir import ABSENT, Graph, Kind, Op, Origin, Tensor, dims
from tflopt.verify.interface import GraphPair
from tflopt.verify.links import Link, has_values

_CHUNK = 1 << 20
_DEEPEST_CONSTANT = 8
_MOST_READERS = 32
_STORAGE_FIELDS = ("sparsity", "compression_type", "external_buffer")


@dataclass(eq=False)
class Matcher:
    """Matches each pair of graphs once."""

    originals: Mapping[Origin, Tensor] | None
    """The original's tensors by their origin. Without them, names are all there is."""
    distrusted: Set[Tensor] = frozenset()
    """Tensors of the candidate whose names are known to mislead."""
    _done: dict[tuple[Graph, Graph], Matching | None] = field(default_factory=dict)

    def claims(self, old: Graph, new: Graph) -> Iterator[Link]:
        if self.originals is None:
            named = _by_unique_name(old)
            for name, tensor in _by_unique_name(new).items():
                partner = named.get(name)
                if partner and _same_shape(partner, tensor) and tensor not in self.distrusted:
                    yield Link(partner, tensor)
            return
        for tensor in new.tensors:
            if origin := tensor.origin:
                partner = self.originals.get(origin._replace(views=()))
                if partner and partner.graph is old:
                    yield Link(partner, tensor, origin.views)

    def callees(self, old: Graph, new: Graph) -> Matching | None:
        """None if the interface changed, so that only the calling operators can be compared."""
        if (old, new) not in self._done:
            self._done[old, new] = None
            if (len(old.inputs), len(old.outputs)) == (len(new.inputs), len(new.outputs)):
                inputs = list(map(Link, old.inputs, new.inputs))
                outputs = list(map(Link, old.outputs, new.outputs))
                if all(map(self._is_kept, inputs + outputs)):
                    self._done[old, new] = Matching(self, GraphPair(old, new, inputs, outputs))
        return self._done[old, new]

    def _is_kept(self, link: Link) -> bool:
        if self.originals is None:
            return link.keeps_type and _same_shape(link.old, link.new)
        return link.keeps_type and link.new.origin == link.old.origin


class Matching:
    def __init__(self, matcher: Matcher, pair: GraphPair) -> None:
        self.pair = pair
        self._matcher = matcher
        self._equal: dict[tuple[Tensor, Tensor], bool] = {}
        self.fixed = fixed_tensors(pair.old) | fixed_tensors(pair.new)
        """The tensors of both graphs that follow from constants alone."""
        self.links = {
            link.new: link
            for link in matcher.claims(pair.old, pair.new)
            if link.keeps_type or link.dequantizes or link.new.spans_like(link.old)
            if link.new.producer and link.new not in self.fixed
            if link.old not in self.fixed and (link.old.producer or link.old.is_input)
        } | {link.new: link for link in pair.inputs}
        self.twins: dict[Op, Op] = {}
        """The operators of the candidate that the original has too."""
        self.operands: list[Link] = []
        """Operands of twins that are other tensors than before, and must hold the same values."""
        self.calls: list[tuple[Op, Matching]] = []
        """The original's twins, each with a called graph in which something changed."""
        states = [[op for op in g.ops if is_stateful(op)] for g in (pair.new, pair.old)]
        in_step = dict(zip(*states, strict=False)) if len(states[0]) == len(states[1]) else {}
        for op in pair.new.ops:
            self._find_twin(op, in_step.get(op))
        self.keeps_state = [self.twins.get(op) for op in states[0]] == states[1]
        paired = {op for twins in self.twins.items() for op in twins}
        self.lone_effects = [
            op
            for op in (*pair.old.ops, *pair.new.ops)
            if op.pinned and op not in paired
            if op.kind is Kind.CUSTOM
        ]
        """Unknown operators that only one graph has. They may do more than give results."""
        self.targets = [
            link
            for link in self.links.values()
            if link.new.producer and link.new.producer not in self.twins and has_values(link.new)
        ]
        """The tensors whose equality does not follow from the structure."""
        self.targets += [link for link in pair.outputs + self.operands if not self._holds(link)]

    def _holds(self, link: Link) -> bool:
        is_linked = self.links.get(link.new) == link
        return is_linked or (not link.views and self._same_tensor(link.old, link.new))

    def _find_twin(self, new: Op, in_step: Op | None) -> None:
        if any(tensor in self.fixed for tensor in new.outputs):
            return
        for old in filter(None, [in_step] if is_stateful(new) else self._candidates(new)):
            outputs = list(map(Link, old.outputs, new.outputs))
            if not _same_recipe(old, new) or not all(link.keeps_type for link in outputs):
                continue
            if any(self.links.get(link.new, link) != link for link in outputs):
                continue
            operands = map(Link, old.inputs, new.inputs)
            moved = [link for link in operands if not self._same_tensor(link.old, link.new)]
            if moved and not self._compares_operands(old, new, moved):
                continue
            callees = list(map(self._matcher.callees, old.subgraphs, new.subgraphs))
            if all(callees):
                self.twins[new] = old
                self.links.update((link.new, link) for link in outputs)
                self.operands += moved
                self.calls += [(old, m) for m in callees if m and not m.is_identical]
                return

    @property
    def is_identical(self) -> bool:
        return self.keeps_state and not (self.targets or self.calls or self.lone_effects)

    def _candidates(self, new: Op) -> Iterator[Op | None]:
        """The maker of the same result, or a reader of the same operand."""
        if links := [self.links[t] for t in new.outputs if t in self.links]:
            yield links[0].old.producer
        elif links := [self.links[t] for t in new.inputs if t in self.links]:
            readers = islice(self.pair.old.dag.successors(links[0].old), _MOST_READERS)
            yield from (reader for reader in readers if isinstance(reader, Op))

    def _compares_operands(self, old: Op, new: Op, moved: list[Link]) -> bool:
        """Operators that may not run, or not every part of them, are best kept out of regions."""
        is_opaque = old.kind is Kind.CUSTOM or old.pinned or any(old.subgraphs)
        is_same_op = old.pinned or all(tensor in self.links for tensor in new.outputs)
        return is_opaque and is_same_op and all(map(self._is_comparable, moved))

    def _is_comparable(self, link: Link) -> bool:
        is_computed = link.old not in self.fixed and link.old is not ABSENT
        is_alike = link.keeps_type and _same_shape(link.old, link.new)
        return is_computed and is_alike and link.new is not ABSENT and has_values(link.new)

    def _same_tensor(self, old: Tensor, new: Tensor, depth: int = 0) -> bool:
        if new in self.links:
            return self.links[new] == Link(old, new) and self.links[new].keeps_type
        if ABSENT in (old, new) or old.is_input or new.is_input or depth > _DEEPEST_CONSTANT:
            return old is new
        if (old, new) not in self._equal:
            self._equal[old, new] = self._same_constant(old, new, depth + 1)
        return self._equal[old, new]

    def _same_constant(self, old: Tensor, new: Tensor, depth: int) -> bool:
        if not Link(old, new).keeps_type or old.is_variable != new.is_variable:
            return False
        first, second = old.producer, new.producer
        if first and second and {old, new} <= self.fixed:
            is_same_result = first.outputs.index(old) == second.outputs.index(new)
            operands = zip(first.inputs, second.inputs, strict=False)
            is_same_op = is_same_result and _same_recipe(first, second)
            return is_same_op and all(self._same_tensor(a, b, depth) for a, b in operands)
        if first or second or not _same_shape(old, new):
            return False
        return _equal(_storage(old), _storage(new))


def is_stateful(op: Op) -> bool:
    return op.pinned and op.kind is not Kind.CUSTOM


def fixed_tensors(graph: Graph, sources: Container[Kind] = ()) -> set[Tensor]:
    """Those that follow from constants, and from the results of operators of the kinds given."""
    fixed = {tensor for tensor in graph.tensors if tensor.is_literal}
    for op in graph.ops:
        is_known = op.kind is not Kind.CUSTOM and not op.pinned and not any(op.subgraphs)
        if op.kind in sources or (is_known and fixed.issuperset(op.operands)):
            fixed.update(op.outputs)
    return fixed


def _by_unique_name(graph: Graph) -> dict[str, Tensor]:
    counts = Counter(tensor.name for tensor in graph.tensors)
    return {tensor.name: tensor for tensor in graph.tensors if counts[tensor.name] == 1}


def _same_shape(old: Tensor, new: Tensor) -> bool:
    return dims.signature(old.shape) == dims.signature(new.shape)


def _same_recipe(old: Op, new: Op) -> bool:
    def recipe(op: Op) -> tuple[Any, ...]:
        inner = [(tensor.dtype, tensor.quant) for tensor in op.intermediates]
        counts = len(op.inputs), len(op.outputs)
        return op.type_name, op.version, counts, op.custom_options, op.options, inner

    return old.kind is new.kind and _equal(recipe(old), recipe(new))


def _storage(tensor: Tensor) -> list[Any]:
    blocks = tensor.stored.get("quantization") if tensor.opaque else None
    return [*map(tensor.stored.get, _STORAGE_FIELDS), blocks, tensor.data]


def _equal(a: Any, b: Any) -> bool:
    """Called graphs count as equal. Arrays are compared in pieces, to keep weights off the heap."""
    if isinstance(a, Graph) and isinstance(b, Graph):
        return True
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return _equal(a.data, b.data)
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        if a is None or b is None or np.shape(a) != np.shape(b):
            return False
        pieces = (slice(start, start + _CHUNK) for start in range(0, len(a), _CHUNK))
        return all(np.array_equal(a[piece], b[piece]) for piece in pieces)
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return a.keys() == b.keys() and all(_equal(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(_equal, a, b))
    return bool(a == b)
