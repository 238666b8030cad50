"""Pairs the entry points of two models, and their inputs and outputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tflopt.errors import ModelsDifferError
from tflopt.ir import Graph, Model, Tensor, dims
from tflopt.rewrite import Effect
from tflopt.rewrite.session import Session
from tflopt.verify.links import Link


class GraphPair(NamedTuple):
    old: Graph
    new: Graph
    inputs: list[Link]
    outputs: list[Link]


def entry_pairs(before: Model, after: Model, session: Session | None) -> list[GraphPair]:
    """Only an interface pass may change what a caller sees."""
    may_differ = any(r.effect is Effect.INTERFACE for r in session.rewrites) if session else False
    is_stripped = may_differ and not after.signatures and len(before.entry_graphs) == 1
    if is_stripped:
        before = replace(before, signatures=[])
    if [entry.key for entry in before.signatures] != [entry.key for entry in after.signatures]:
        raise ModelsDifferError("the models have different signatures")
    graphs = {before.main: after.main}
    for first, second in zip(before.signatures, after.signatures, strict=True):
        if graphs.setdefault(first.graph, second.graph) is not second.graph:
            raise ModelsDifferError(f"signature '{first.key}' calls another subgraph")
    pairs = []
    for old, new in graphs.items():
        exposed = () if is_stripped else old.exposed
        sides = [(old.inputs, new.inputs), (old.outputs + exposed, new.outputs + new.exposed)]
        if session and may_differ:
            graph = session.model.graphs[after.graphs.index(new)]
            inputs, outputs = (list(_mapped(*side, session, graph)) for side in sides)
        else:
            inputs, outputs = (list(_identical(*side)) for side in sides)
        pairs.append(GraphPair(old, new, inputs, outputs))
    _require_same_aliases(before, after, pairs)
    return pairs


def describe(tensor: Tensor) -> str:
    quant = f" with {tensor.quant}" if tensor.quant else ""
    return f"{tensor.dtype}{list(dims.signature(tensor.shape))}{quant}"


def _identical(old: Sequence[Tensor], new: Sequence[Tensor]) -> Iterator[Link]:
    if len(old) != len(new):
        raise ModelsDifferError("the models have different numbers of inputs or outputs")
    for link in map(Link, old, new):
        # The shapes of results are compared when they are computed: a stored one may be stale.
        is_resized = link.old.is_input and describe(link.old) != describe(link.new)
        if is_resized or not link.keeps_type:
            was, now = describe(link.old), describe(link.new)
            raise ModelsDifferError(f"'{link.old.name}' was {was}, and is {now}")
        yield link


def _mapped(
    old: Sequence[Tensor], new: Sequence[Tensor], session: Session, graph: Graph
) -> Iterator[Link]:
    """By position, or by name where a pass added or removed some."""
    named = {tensor.name: tensor for tensor in new}
    partners = new if len(old) == len(new) else [named.get(tensor.name) for tensor in old]
    changes = [change for change in session.interface_changes if change.graph is graph]
    for tensor, partner in zip(old, partners, strict=True):
        perms = (change.perm for change in changes if change.before.name == tensor.name)
        if partner:
            yield Link(tensor, partner, tuple(("transpose", perm) for perm in perms if perm))


def _require_same_aliases(before: Model, after: Model, pairs: list[GraphPair]) -> None:
    linked = {(link.old, link.new) for pair in pairs for link in pair.inputs + pair.outputs}
    known = {old for old, _ in linked}
    for first, second in zip(before.signatures, after.signatures, strict=True):
        for old, new in ((first.inputs, second.inputs), (first.outputs, second.outputs)):
            named = dict(new)
            for name, tensor in dict(old).items():
                if tensor in known and (tensor, named.get(name)) not in linked:
                    raise ModelsDifferError(
                        f"'{name}' of signature '{first.key}' is another tensor"
                    )
