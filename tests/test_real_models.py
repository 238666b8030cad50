"""The default pipeline on real files."""

import json
from functools import cache
from statistics import geometric_mean

import pytest

from support import SHARED, rewritten, shared_files
from support.shared import COMPILED, needs_shared
from tflopt.formats import load, loads
from tflopt.ir import Kind, dims
from tflopt.options import Options
from tflopt.pipeline import optimize_file

pytestmark = needs_shared
MOST = {
    "yolox_nano_nchw_fp16": {"TRANSPOSE": 2},
    "yolox_nano_nchw_dynrange": {"TRANSPOSE": 2},
    "onnx_tf_style": {"TRANSPOSE": 2},
    "basic_pitch_f32": {"TRANSPOSE": 1},
    "keras_tcn": {"SPACE_TO_BATCH_ND": 0},
}


@cache
def index():
    return {
        entry["file"]: entry for entry in json.loads((SHARED / "models/index.json").read_text())
    }


def interface(model):
    tensors = [t for graph in model.entry_graphs for t in graph.inputs + graph.outputs]
    return [(t.name, t.dtype, t.quant, dims.signature(t.shape)) for t in tensors]


@pytest.mark.parametrize(
    "path", [p for p in shared_files("models") if not str(p.id).startswith(COMPILED)]
)
def test_the_promises_of_the_default_level_hold(path, tmp_path, child):
    out = tmp_path / path.name
    result = optimize_file(path, out, Options(), child)
    before, after = load(path), load(out)
    if index()[path.name]["runs"] is True:
        assert result.verdict.status != "not verified"
    assert result.after.size <= result.before.size * 1.01 + 4096
    assert interface(after) == interface(before)
    assert rewritten(out.read_bytes(), output_format=after.format) == out.read_bytes()
    for type_name, most in MOST.get(path.stem, {}).items():
        assert result.after.op_counts[type_name] <= most
    if path.stem.startswith("keras_"):
        reshapes = (op for op in after.main.ops if op.kind is Kind.RESHAPE)
        assert all(tensor.is_literal for op in reshapes for tensor in op.inputs[1:])


def test_networks_lose_a_good_part_of_their_operators():
    ratios = []
    for name, entry in index().items():
        if entry["kind"] == "network" and not name.startswith(COMPILED):
            content = rewritten((SHARED / "models" / name).read_bytes())
            ratios.append(loads(content).op_counts().total() / entry["operators"])
    assert geometric_mean(ratios) <= 0.87
