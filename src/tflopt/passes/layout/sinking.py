"""Moves transposes and reshapes to where they cancel or cost least."""

from collections.abc import Collection
from functools import cache, partial

from tflopt.ir import Graph, Kind, Op, Tensor
from tflopt.ops.kinds import RESHAPES
from tflopt.passes.layout.flexible import Flexible
from tflopt.passes.layout.rebuild import rebuild_region
from tflopt.passes.layout.regions import Explorer, Region
from tflopt.passes.layout.values import Values
from tflopt.passes.movement.moves import if_cheaper, safe_rank, view_of
from tflopt.rewrite import Builder, Editor, Effect, Stage, declare, graph_rule
from tflopt.rewrite.rules import Replacement

declare("sink_transpose", "Runs each region in the layout that leaves least to transpose.")
declare("sink_reshape", "Runs each region in the shape that needs the fewest reshapes.")

_ACCUMULATING = (
    Kind.MEAN, Kind.SUM, Kind.REDUCE_PROD, Kind.CUMSUM, Kind.FULLY_CONNECTED, Kind.SOFTMAX,
    Kind.LOG_SOFTMAX, Kind.L2_NORMALIZATION,
)  # fmt: skip
"""In another layout their kernels may add up in another order."""


@graph_rule("sink_transpose", stage=Stage.LAYOUT, effect=Effect.ROUNDING)
def sink_transposes(graph: Graph, edit: Editor) -> None:
    """A minimum cut, weighted by bytes, says which operators take a transpose's layout."""
    _sink(graph, edit, (Kind.TRANSPOSE,))


@graph_rule(
    "sink_reshape", "remove_unnecessary_reshape", stage=Stage.LAYOUT, effect=Effect.ROUNDING
)
def sink_reshapes(graph: Graph, edit: Editor) -> None:
    """A minimum cut says which operators take a reshape's shape."""
    _sink(graph, edit, RESHAPES)


@graph_rule("sink_transpose", stage=Stage.LAYOUT)
def sink_transposes_exactly(graph: Graph, edit: Editor) -> None:
    """At -O1, transposes stop at operators that add up."""
    if edit.session.settings.level == 1:
        _sink(graph, edit, (Kind.TRANSPOSE,), _ACCUMULATING)


@graph_rule("sink_reshape", stage=Stage.LAYOUT)
def sink_reshapes_exactly(graph: Graph, edit: Editor) -> None:
    """At -O1, reshapes stop at operators that add up."""
    if edit.session.settings.level == 1:
        _sink(graph, edit, RESHAPES, _ACCUMULATING)


def _sink(
    graph: Graph, edit: Editor, seeds: Collection[Kind], barred: Collection[Kind] = ()
) -> None:
    flexible = cache(lambda op: None if op.kind in barred or _pools(op) else Flexible.of(op))
    explorer = Explorer(flexible, safe_rank(edit.builder(0)))
    seen: set[Tensor] = set()
    for op in graph.ops:
        if op.kind not in seeds or not op.graph or op.output in seen or not view_of(op):
            continue
        value = explorer.values.of(op.output)
        seen.update(value.views)
        for view in dict.fromkeys(value.views[use.tensor] for use in value.uses):
            region = explorer.spread(value, view)
            if region and _improve(edit, explorer, region):
                explorer.values.clear()
                flexible.cache_clear()
                break


def _pools(op: Op) -> bool:
    """Whether it is an end of MEAN, RESHAPE, MEAN, as in the cheapest form of a group norm.

    In one shape the two would merge, and `simplify_normalization` split them again.
    """
    if op.kind is not Kind.MEAN:
        return False
    return any(
        reshape
        and reshape.kind is Kind.RESHAPE
        and reshape.input.made_by(Kind.MEAN)
        and any(reader.kind is Kind.MEAN for reader in reshape.output.readers)
        for reshape in (op.input.producer, op.output.sole_reader)
    )


def _improve(edit: Editor, explorer: Explorer, region: Region) -> bool:
    """A second try leaves out the operators whose constants would have to be stored twice."""
    frugal = {op: move for op, move in region.items() if not _shares_constant(move.flexible)}
    for allowed in (region, frugal)[: 1 + (len(frugal) < len(region))]:
        part = explorer.best_part(allowed)
        if not part:
            return False
        if edit.attempt(next(iter(part)), partial(_replace, part, explorer.values)) is not None:
            return True
    return False


def _replace(region: Region, values: Values, op: Op, b: Builder) -> Replacement:
    pairs = rebuild_region(b, region, values)
    return if_cheaper(b, pairs) if pairs else None


def _shares_constant(flexible: Flexible) -> bool:
    constants = (t for t in flexible.tensors if t.is_constant and t.elements > 1)
    return any(tensor.shares_data or not tensor.sole_reader for tensor in constants)
