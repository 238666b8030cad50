"""circle2circle's own cases: the results must be right, and at least as small as the peer's."""

import json
import re
from collections import Counter

import pytest

from support import SHARED
from support.shared import needs_shared
from tflopt.formats import load
from tflopt.pipeline import Options, optimize_file

pytestmark = needs_shared
FOLDER = SHARED / "conformance"
INDEX = FOLDER / "cases.json"
CASES = {case["id"]: case for case in json.loads(INDEX.read_text())} if INDEX.exists() else {}


def run_case(case, suffix, folder, child):
    source, result = FOLDER / "models" / f"{case['model']}{suffix}", folder / f"result{suffix}"
    options = Options(level=0, passes=tuple(case["passes"]))
    return source, result, optimize_file(source, result, options, child)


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
    assert counts.total() <= Counter(case["peer_ops"]).total(), counts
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
