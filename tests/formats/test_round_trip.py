"""Every real file comes through -O0 whole, as readers other than ours see it."""

import json
from functools import cache

import numpy as np
import pytest

from support import SHARED, rewritten, run_model, shared_files
from support.independent import buffer_offsets, describe
from support.oracle import seeded_inputs
from support.shared import COMPILED
from tflopt.errors import InputError
from tflopt.formats import dumps, loads
from tflopt.ir import Format
from tflopt.ops.versions import required_version

FILES = shared_files("models") + shared_files("conformance/operators")


@cache
def runnable():
    models = json.loads((SHARED / "models/index.json").read_text())
    operators = json.loads((SHARED / "conformance/operators.json").read_text())
    return {e["file"] for e in models + operators if e.get("runs", e.get("litert_runs")) is True}


def results_or_error(content, inputs):
    try:
        return run_model(content, inputs)
    except RuntimeError as error:  # Some operators refuse some inputs, such as a divisor of 0.
        return [np.array(str(error))]


@pytest.mark.parametrize("path", FILES)
def test_nothing_is_lost(path):
    before = path.read_bytes()
    if path.stem in COMPILED:
        with pytest.raises(InputError, match="already compiled"):
            loads(before)
        return
    after = rewritten(before, level=0, output_format=Format(path.suffix[1:]))
    assert describe(after) == describe(before)
    assert all(offset % 16 == 0 for offset in buffer_offsets(after))
    assert len(after) <= len(before) * 1.01 + 4096
    if path.name in runnable():
        inputs = seeded_inputs(before, dynamic_size=None)
        results = (results_or_error(content, inputs) for content in (before, after))
        for want, got in zip(*results, strict=True):
            assert got.tolist() == want.tolist() or got.tobytes() == want.tobytes()


@pytest.mark.parametrize("path", [p for p in FILES if not str(p.id).startswith(COMPILED)])
def test_conversion_there_and_back_changes_nothing(path):
    model = loads(path.read_bytes())
    other = Format.CIRCLE if model.format is Format.TFLITE else Format.TFLITE
    try:
        converted = dumps(model, other)
    except InputError as error:
        assert f"a .{other} file cannot express" in str(error)
        assert model.format is Format.CIRCLE or "blockwise" in path.name
        return
    back = dumps(loads(converted), model.format)
    # Circle's runtimes ignore versions, so on the way to TFLite one that is too low is raised.
    for op in model.ops:
        op.version = max(op.version, required_version(op))
    assert describe(back) | {"version": 0} == describe(dumps(model, model.format)) | {"version": 0}
