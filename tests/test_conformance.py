"""circle2circle's own cases: the results must be right, and at least as small as the peer's."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from support import SHARED, run_model
from support.oracle import RESOLVERS
from support.reference import run_reference
from support.shared import needs_shared
from tflopt.formats import dumps, load
from tflopt.ir import Kind, dims
from tflopt.options import Options
from tflopt.pipeline import optimize_file

pytestmark = needs_shared
FOLDER = SHARED / "conformance"
INDEX = FOLDER / "cases.json"
CASES = {case["id"]: case for case in json.loads(INDEX.read_text())} if INDEX.exists() else {}


def run_case(case, suffix, folder, child):
    source, result = FOLDER / "models" / f"{case['model']}{suffix}", folder / f"result{suffix}"
    options = Options(level=0, passes=tuple(case["passes"]))
    optimize_file(source, result, options, child)
    return source, result


def stated_shape(tensor):
    return tensor.stored.get("shape_signature", tensor.stored["shape"]).tolist()


@pytest.mark.parametrize("name", CASES)
def test_circle_result_meets_the_expectations(name, tmp_path, child):
    case, expect = CASES[name], CASES[name]["expect"]
    model = load(run_case(case, ".circle", tmp_path, child)[1])
    counts = model.op_counts()
    tensors = [tensor for graph in model.graphs for tensor in graph.tensors]

    wanted = expect.get("op_count", {}) | expect.get("op_count_max", {})
    assert {op: counts[op] for op, count in wanted.items() if count == 0 and counts[op]} == {}
    # Where two outputs are equal, the peer drops a name. Keeping both takes one copy.
    copies = sum(op.kind is Kind.RESHAPE and op.input.is_output for op in model.main.ops)
    assert copies == (name in ("CSE_Quantize_000", "CSE_Transpose_000"))
    assert counts.total() - copies <= Counter(case["peer_ops"]).total(), counts
    if "custom_op_count" in expect:
        customs = sum(count for op, count in counts.items() if op.startswith("CUSTOM"))
        assert customs <= expect["custom_op_count"]
    for op_name, version in expect.get("op_version", {}).items():
        assert max(op.version for op in model.ops if op.type_name == op_name) == version
    for tensor_name, shape in expect.get("tensor_shape", {}).items():
        assert [stated_shape(t) for t in tensors if t.name == tensor_name] == [shape]
    for word, count in expect.get("const_count", {}).items():
        named = [t for t in tensors if t.is_literal and re.search(rf"\b{word}\b", t.name)]
        assert len(named) <= count


# What the lossy passes take out by design.
BYPASSED = {
    "remove_fakequant": (Kind.FAKE_QUANT,),
    "remove_quantdequant": (Kind.QUANTIZE, Kind.DEQUANTIZE),
}


def seeded(tensor, generator):
    shape = dims.hints(tensor.shape)
    if tensor.dtype.is_float:
        return np.asarray(generator.standard_normal(shape), tensor.dtype.numpy)
    low, high = tensor.dtype.limits if tensor.quant else (0, 1)
    return np.asarray(generator.integers(low, high + 1, shape), tensor.dtype.numpy)


def channels_last(arrays):
    return [array.transpose(0, 2, 3, 1) if array.ndim == 4 else array for array in arrays]


@pytest.mark.parametrize("suffix", [".circle", ".tflite"])
@pytest.mark.parametrize("name", CASES)
def test_result_computes_what_the_input_does(name, suffix, tmp_path, child):
    case, passes = CASES[name], CASES[name]["passes"]
    if not (FOLDER / "models" / f"{case['model']}{suffix}").exists():
        assert "Circle-only" in case["litert_runs"]
        return
    before, after = map(load, run_case(case, suffix, tmp_path, child))
    generator = np.random.default_rng(0)
    inputs = [seeded(tensor, generator) for tensor in before.main.inputs]
    expected = run_reference(before, inputs, [k for p in passes for k in BYPASSED.get(p, ())])

    inputs = channels_last(inputs) if "nchw_to_nhwc_input_shape" in passes else inputs
    expected = channels_last(expected) if "nchw_to_nhwc_output_shape" in passes else expected
    runs = [run_reference(after, inputs)]
    if suffix == ".tflite" and case["litert_runs"] is True:
        runs += [run_model(dumps(after, after.format), inputs, kernels) for kernels in RESOLVERS]
    for actual in runs:
        for want, got, tensor in zip(expected, actual, after.main.outputs, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if tensor.dtype.is_float:
                allowed = 1e-5 * np.abs(want[np.isfinite(want)]).max(initial=0)
            else:
                allowed = 1 if tensor.quant else 0
            np.testing.assert_allclose(got.astype(float), want.astype(float), 0, allowed)


def run_onert(onert, path, inputs):
    """Below its wrapper, which fails on uint8 inputs and on scalars."""
    session = onert.infer.session(str(path), "cpu").session
    session.set_prepare_config(
        onert.native.libnnfw_api_pybind.prepare_config.ENABLE_INTERNAL_OUTPUT_ALLOC
    )
    session.prepare()
    for index, value in enumerate(inputs):
        session.set_input(index, value)
    session.run()
    return [np.array(session.get_output(index)) for index in range(session.output_size())]


# The Inf_ cases have dynamic inputs, for which onert needs sizes first.
ON_ONERT = [
    n for n, case in CASES.items() if case["onert_runs"]["peer"] is True and n[:4] != "Inf_"
]


@pytest.mark.parametrize("name", ON_ONERT)
def test_onert_runs_our_result_where_it_runs_the_peers(name, tmp_path, child):
    onert = pytest.importorskip("onert")
    source, result = FOLDER / "models" / f"{CASES[name]['model']}.circle", tmp_path / "r.circle"
    options = Options(level=0, passes=tuple(CASES[name]["passes"]), verify=False)
    optimize_file(source, result, options, child)
    model, generator = load(result), np.random.default_rng(0)
    inputs = [seeded(tensor, generator) for tensor in model.main.inputs]
    for want, got in zip(
        run_reference(model, inputs), run_onert(onert, result, inputs), strict=True
    ):
        allowed = 1e-4 * np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got.ravel(), want.ravel(), 0, allowed)
