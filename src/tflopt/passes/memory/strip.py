"""Removes from a file what Micro never reads."""

from collections.abc import Mapping
from typing import Any

from tflopt.ir import Model
from tflopt.rewrite import Editor, Effect, Refusal, Stage, declare, model_rule
from tflopt.targets.arena import PLAN

declare(
    "strip_for_firmware",
    "Drops names, the description, signatures, metadata and the zip, to save flash.",
    named_only=True,
)

_UNREAD = ("description", "metadata_buffer", "debug_metadata_index")


@model_rule("strip_for_firmware", effect=Effect.INTERFACE, stage=Stage.FINISH)
def strip_descriptions(model: Model, edit: Editor) -> None:
    """Callers must then find inputs and outputs by position. A memory plan stays."""
    if len(model.entry_graphs) > 1:
        raise Refusal("only a signature leads to its other graphs; choose one with --signature")
    tensors = [tensor for graph in model.graphs for tensor in graph.tensors]
    present = {
        "names": any(t.name for t in tensors) or any(graph.name for graph in model.graphs),
        "description": model.stored.get("description"),
        "signatures": model.signatures,
        "metadata": model.stored.get("metadata_buffer") or dict(model.metadata).keys() - {PLAN},
        "zip": model.archive,
    }
    if not any(present.values()):
        return
    model.stored, model.signatures, model.archive = _kept(model.stored), [], None
    model.metadata = [entry for entry in model.metadata if entry[0] == PLAN]
    for tensor in model.main.exposed:
        tensor.is_output = False
    model.main.exposed = ()
    for tensor in tensors:
        tensor.name = ""
    for graph in model.graphs:
        graph.name, graph.stored = "", _kept(graph.stored)
        for op in graph.ops:
            op.stored = op.stored and _kept(op.stored)
    model.note(f"stripped for firmware: {', '.join(what for what in present if present[what])}")
    edit.record(model.main)


def _kept(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in _UNREAD}
