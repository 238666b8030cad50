"""A model as plain data, for reports and for `inspect`."""

import hashlib
import math
from collections import Counter
from pathlib import Path
from typing import Any

from tflopt.formats import load
from tflopt.ir import Model, Tensor, dims
from tflopt.ops.inference import infer_shapes
from tflopt.ops.memory import live_bytes
from tflopt.ops.releases import minimum_runtime
from tflopt.ops.work import multiply_accumulates
from tflopt.targets import Refused

Data = dict[str, Any]


def load_with_shapes(path: Path) -> Model:
    model = load(path)
    infer_shapes(model)
    return model


def tensor_data(tensor: Tensor) -> Data:
    quant = tensor.quant
    is_per_tensor = quant is not None and not quant.per_axis
    return {
        "name": tensor.name,
        "type": tensor.dtype.value,
        "shape": list(dims.signature(tensor.shape)) if tensor.ranked else None,
        "scale": finite(quant.scale) if quant and is_per_tensor else None,
        "zero_point": quant.zero_point if quant and is_per_tensor else None,
    }


def model_data(model: Model, path: Path) -> Data:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    counts, release = model.op_counts(), minimum_runtime(model)
    timelines = [live_bytes(graph) for graph in model.entry_graphs]
    well_formed = (op for op in model.ops if op.outputs and op.output.ranked)
    return {
        "sha256": digest,
        "format": model.format.value,
        "bytes": path.stat().st_size,
        "operators": counts.total(),
        "operator_counts": dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        "multiply_accumulates": sum(map(multiply_accumulates, well_formed)),
        "peak_memory": max(map(max, timelines)),
        "memory_over_time": timelines[0],
        "minimum_runtime": "{}.{}".format(*release) if any(release) else None,
        "inputs": [tensor_data(tensor) for tensor in model.main.inputs],
        "outputs": [tensor_data(tensor) for tensor in model.main.outputs],
    }


def finite(data: Any) -> Any:
    """With null for NaN and the infinities, which JSON lacks."""
    if isinstance(data, dict):
        return {key: finite(value) for key, value in data.items()}
    if isinstance(data, list):
        return [finite(value) for value in data]
    return None if isinstance(data, float) and not math.isfinite(data) else data


def refused_data(refused: list[Refused]) -> list[Data]:
    kinds = Counter((entry.op.type_name, entry.reason, entry.remedy) for entry in refused)
    return [
        {"operator": type_name, "count": count, "reason": reason, "remedy": remedy}
        for (type_name, reason, remedy), count in kinds.items()
    ]


def describe_tensor(tensor: Data) -> str:
    """Without its name."""
    shape = "of unknown rank" if tensor["shape"] is None else tensor["shape"]
    text = f"{tensor['type'].lower()} {shape}"
    if tensor["scale"] is not None:
        text += f", scale {tensor['scale']:.9g}, zero point {tensor['zero_point']}"
    return text
