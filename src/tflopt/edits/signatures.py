"""Keeps one entry point of a model."""

from tflopt.errors import UsageError
from tflopt.ir import Kind, Model
from tflopt.ir.calls import called_graphs
from tflopt.ops import spec_of


def keep_signature(model: Model, key: str) -> None:
    """Its graph becomes the first, and the graphs that it does not call go."""
    kept = [entry for entry in model.signatures if entry.key == key]
    if not kept:
        known = ", ".join(f"'{entry.key}'" for entry in model.signatures) or "none"
        raise UsageError(f"the model has no signature '{key}'; it has {known}")
    if dropped := [f"'{entry.key}'" for entry in model.signatures if entry not in kept]:
        model.note(f"dropped the signatures {', '.join(dropped)}")
    model.signatures = kept
    model.graphs = [kept[0].graph, *(graph for graph in model.graphs if graph is not kept[0].graph)]
    drop_unreachable_graphs(model)


def drop_unreachable_graphs(model: Model) -> None:
    called = called_graphs(op for graph in model.entry_graphs for op in graph.ops)
    reached = dict.fromkeys([*model.entry_graphs, *called])
    if len(reached) == len(model.graphs):
        return
    for op in (op for graph in reached for op in graph.ops):
        if op.kind is Kind.CUSTOM and spec_of(op).side_effects:
            raise UsageError(f"subgraphs cannot be dropped: {op.type_name} may call one by number")
    model.graphs = [graph for graph in model.graphs if graph in reached]
