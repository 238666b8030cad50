"""Pairs the entry points of two models, and their inputs and outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tflopt.errors import ModelsDifferError
from tflopt.ir import Graph, Model, Tensor, dims
from tflopt.rewrite import Effect
from tflopt.rewrite.session import Session
from tflopt.verify.links import Link, Views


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
        # An interface pass may stop a signature from handing out an inner tensor.
        kept = {tensor.name for tensor in new.exposed}
        exposed = tuple(t for t in old.exposed if t.name in kept or not may_differ)
        inputs = _by_position(old.inputs, new.inputs)
        outputs = _by_position(old.outputs + exposed, new.outputs + new.exposed)
        if session and not (may_differ and _is_nameless(new)):
            _require_same_names(inputs + outputs)
        if session and may_differ:
            graph = session.model.graphs[after.graphs.index(new)]
            inputs = _mapped(inputs, graph.inputs, session)
            outputs = _mapped(outputs, graph.outputs + graph.exposed, session)
        else:
            _require_same_types(inputs + outputs)
        pairs.append(GraphPair(old, new, inputs, outputs))
    _require_same_aliases(before, after, pairs)
    return pairs


def describe(tensor: Tensor) -> str:
    quant = f" with {tensor.quant}" if tensor.quant else ""
    return f"{tensor.dtype}{list(dims.signature(tensor.shape))}{quant}"


def _by_position(old: Sequence[Tensor], new: Sequence[Tensor]) -> list[Link]:
    if len(old) != len(new):
        raise ModelsDifferError("the models have different numbers of inputs or outputs")
    return list(map(Link, old, new))


def _is_nameless(graph: Graph) -> bool:
    return not any(tensor.name for tensor in graph.tensors)


def _require_same_names(links: list[Link]) -> None:
    for link in links:
        if link.old.name and link.old.name != link.new.name:
            raise ModelsDifferError(f"'{link.old.name}' is now named '{link.new.name}'")


def _require_same_types(links: list[Link]) -> None:
    for link in links:
        # The shapes of results are compared when they are computed: a stored one may be stale.
        is_resized = link.old.is_input and describe(link.old) != describe(link.new)
        if is_resized or not link.keeps_type:
            was, now = describe(link.old), describe(link.new)
            raise ModelsDifferError(f"'{link.old.name}' was {was}, and is {now}")


def _mapped(links: list[Link], ends: Sequence[Tensor], session: Session) -> list[Link]:
    """With the permutations that led to `ends`, the same tensors as the session holds them."""
    mapped = []
    for link, tensor in zip(links, ends, strict=True):
        views: Views = ()
        for change in reversed(session.interface_changes):
            if change.after is tensor and change.replaced:
                views = (("transpose", change.perm), *views) if change.perm else views
                tensor = change.replaced
        mapped.append(replace(link, views=views))
    return mapped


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
