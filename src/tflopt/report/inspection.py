"""What `tflopt inspect` finds and prints."""

import heapq
from collections.abc import Iterable, Iterator
from pathlib import Path

from tflopt.formats import load
from tflopt.ir import Model
from tflopt.options import Options
from tflopt.passes import PASSES
from tflopt.pipeline import new_session
from tflopt.report.figures import (
    Data,
    describe_tensor,
    load_with_shapes,
    model_data,
    refused_data,
    tensor_data,
)
from tflopt.rewrite.probe import applicable_passes
from tflopt.runtime.child import Child

_LARGEST = 5


def inspect_model(path: Path, options: Options) -> Data:
    by_default = {selected.pass_name for selected in options.plan().selected}
    model = load_with_shapes(path)
    tensors = [tensor for graph in model.graphs for tensor in graph.tensors]
    with Child() as child:
        refused = new_session(model, model.format, options, child).target.refusals()
        names = list(
            applicable_passes(lambda: new_session(load(path), model.format, options, child))
        )
    return model_data(model, path) | {
        "subgraphs": len(model.graphs),
        "signatures": _signatures(model),
        "largest_tensors": [
            tensor_data(tensor) | {"bytes": tensor.nbytes, "constant": tensor.is_literal}
            for tensor in heapq.nlargest(_LARGEST, tensors, key=lambda tensor: tensor.nbytes)
        ],
        "metadata": [{"name": name, "bytes": len(blob)} for name, blob in model.metadata],
        "attached_files": model.archive.namelist() if model.archive else [],
        "target": options.target,
        "refused": refused_data(refused),
        "applicable_passes": [
            {"name": name, "effect": str(PASSES[name].effect), "by_default": name in by_default}
            for name in names
        ],
    }


def _signatures(model: Model) -> list[Data]:
    return [
        {
            "key": entry.key,
            "inputs": {alias: tensor_data(tensor) for alias, tensor in entry.inputs},
            "outputs": {alias: tensor_data(tensor) for alias, tensor in entry.outputs},
        }
        for entry in model.signatures
    ]


def inspection_lines(found: Data) -> Iterator[str]:
    yield from _section(
        "Model",
        [
            ("format", found["format"]),
            ("bytes", f"{found['bytes']:,}"),
            ("subgraphs", found["subgraphs"]),
            ("operators", f"{found['operators']:,}"),
            ("multiply-accumulates", f"{found['multiply_accumulates']:,}"),
            ("peak memory", f"{found['peak_memory']:,}"),
            ("minimum runtime", found["minimum_runtime"] or "unknown"),
        ],
    )
    for side in ("inputs", "outputs"):
        yield from _section(side.title(), ((t["name"], describe_tensor(t)) for t in found[side]))
    for entry in found["signatures"]:
        sides = (("in ", entry["inputs"]), ("out", entry["outputs"]))
        rows = [
            (f"{s} {alias}", describe_tensor(t)) for s, side in sides for alias, t in side.items()
        ]
        yield from _section(f"Signature {entry['key']}", rows)
    yield from _section("Operators", found["operator_counts"].items())
    yield from _section(
        "Largest tensors",
        (
            (f"{t['bytes']:,}", f"{'constant ' * t['constant']}{describe_tensor(t)}  {t['name']}")
            for t in found["largest_tensors"]
        ),
    )
    yield from _section(
        "Metadata", ((m["name"], f"{m['bytes']:,} bytes") for m in found["metadata"])
    )
    yield from _section("Attached files", ((name, "") for name in found["attached_files"]))
    yield from _section(
        f"Refused by the {found['target']} target",
        (
            (
                f"{r['count']} {r['operator']}",
                r["reason"] + f" (try {r['remedy']})" * bool(r["remedy"]),
            )
            for r in found["refused"]
        ),
    )
    for title, by_default in (("by default", True), ("if named", False)):
        passes = (p for p in found["applicable_passes"] if p["by_default"] == by_default)
        rows = [(p["name"], p["effect"]) for p in passes]
        yield from _section(f"Passes that would change something, {title}", rows)


def _section(title: str, rows: Iterable[tuple[str, object]]) -> Iterator[str]:
    listed = list(rows)
    if listed:
        width = min(max(len(label) for label, _ in listed), 40)
        yield f"{title}:"
        yield from (f"  {label:<{width}}  {value}".rstrip() for label, value in listed)
