"""Two faults of LiteRT: an overwritten tensor, and forgotten axes."""

from collections import Counter

import numpy as np
import pytest

from support import optimized, rewritten, run_model
from support.faults import saved
from support.oracle import RESOLVERS
from tflopt.errors import ModelsDifferError
from tflopt.formats import dumps
from tflopt.ir import Format, Kind
from tflopt.pipeline import Options, optimize_file
from tflopt.recipes.sketch import Sketch, int8
from tflopt.rewrite.session import Settings
from tflopt.targets import Limits


def network(is_spoiled=False):
    """Only a TILE that does nothing keeps the inner MUL from overwriting `shared`."""
    m = Sketch()
    x = m.input((2, 6))
    shared = m.add(m.op(Kind.TANH, x), 1)
    view = m.reshape(shared, (3, 4))
    scaled = m.mul(view if is_spoiled else m.op(Kind.TILE, view, [1, 1]), 5)
    y = m.mul(shared, m.reduce(Kind.SUM, scaled, (0, 1)))
    return m.model([y, m.op(Kind.ARG_MAX, m.op(Kind.TILE, x, [1, 1]), 1)])


def test_a_copy_keeps_the_tensor_safe():
    content = dumps(before := network(), Format.TFLITE)
    counts = before.op_counts() - Counter(TILE=2) + Counter(SLICE=1)
    assert optimized(content, "remove_noop") == counts
    once = rewritten(content, level=1)
    assert rewritten(once, level=1) == once


def test_verification_would_notice_beside_an_output_that_makes_a_choice(tmp_path, monkeypatch):
    monkeypatch.setattr("tflopt.rewrite.engine.guard", lambda session: None)
    source = saved(network(), tmp_path / "in.tflite")
    with pytest.raises(ModelsDifferError, match="output 'y0' differs on the built-in kernels"):
        optimize_file(source, tmp_path / "out.tflite", Options(passes=("remove_noop",)))


def test_an_original_that_litert_spoils_is_repaired_without_an_alarm(tmp_path):
    source, result = saved(network(is_spoiled=True), tmp_path / "in.tflite"), tmp_path / "out"
    verdict = optimize_file(source, result, Options(passes=("remove_noop",))).verdict
    assert verdict.status == "verified"
    assert any("can miscompute the original" in note for note in verdict.notes)
    x = np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 6)
    wanted = (np.tanh(x) + 1) * np.sum(5 * (np.tanh(x) + 1))
    before, after = (run_model(f.read_bytes(), [x], RESOLVERS[1])[0] for f in (source, result))
    assert not np.allclose(before, wanted, rtol=1e-3)
    np.testing.assert_allclose(after, wanted, rtol=1e-5)


def test_an_order_that_saves_memory_does_not_set_the_trap():
    m = Sketch()
    shared = m.add(m.op(Kind.TANH, m.input((2, 6))), 1)
    wide = m.dense(shared, 256)
    small = m.dense(m.dense(m.mul(m.reshape(shared, (3, 4)), 5), 256), 1)
    model = m.model([wide, small])
    assert optimized(model, "order_for_memory") == model.op_counts()


def raised(m, shape, kind=Kind.ADD, **options):
    one = m.quantized(m.random(1, 1, 1, 1))
    return m.op(kind, one, m.input(shape, int8(0.03)), like=int8(0.06), **options)


@pytest.mark.parametrize("kind", [Kind.ADD, Kind.SUB, Kind.MUL])
@pytest.mark.parametrize("shape", [(1, 4, 3), (-1, 3), (-1, 1), (-1, -1), (1,)])
def test_a_fused_activation_keeps_the_axes_that_one_element_adds(shape, kind):
    m = Sketch()
    y = raised(m, shape, kind)
    model = m.model(m.op(Kind.RELU6, y, like=y))
    assert "RELU6" not in optimized(model, level=2, steps=1)


def test_axes_that_xnnpack_forgets_in_the_original_raise_no_alarm(tmp_path):
    m = Sketch()
    y = raised(m, (1, 4, 3), activation="RELU_N1_TO_1")
    source = saved(m.model(m.concat([y, y], 0)), tmp_path / "in")
    options = Options(passes=("convert_nchw_to_nhwc", "remove_redundant_reshape"))
    verdict = optimize_file(source, tmp_path / "out", options).verdict
    assert (verdict.status, verdict.outputs) == ("verified", 1)


def test_dead_code_may_be_what_spoils_the_original(tmp_path):
    m = Sketch()
    shared = m.add(m.op(Kind.TANH, m.input((2, 6))), 1)
    m.mul(m.reshape(shared, (3, 4)), 5)
    source = saved(m.model(m.op(Kind.ABS, m.op(Kind.NEG, shared))), tmp_path / "in")
    verdict = optimize_file(source, tmp_path / "out", Options()).verdict
    assert (verdict.status, verdict.outputs) == ("verified", 1)


def test_dead_code_needs_no_axes(tmp_path):
    m = Sketch()
    raised(m, (4, 3))
    source = saved(m.model(m.op(Kind.TANH, m.input((8,)))), tmp_path / "in")
    assert optimize_file(source, tmp_path / "out", Options()).after.op_counts == {"TANH": 1}


def test_a_second_run_leaves_the_reshape_that_adds_the_axes():
    m = Sketch()
    total = m.reduce(Kind.SUM, m.reshape(m.input((1, 2)), (1, 1, 2)), [1, 2])
    model = m.model([m.add(total, m.random(1, 1, 1, 1)), m.copy(m.op(Kind.TANH, m.inputs[0]))])
    once = rewritten(model, level=2, target="gpu")
    assert rewritten(once, level=2, target="gpu") == once


def test_the_operand_after_a_decoded_constant_is_the_one_overwritten():
    m = Sketch()
    shared = m.add(m.op(Kind.TANH, m.input((2, 6))), 1)
    view = m.op(Kind.TILE, m.reshape(shared, (3, 4)), [1, 1])
    shifted = m.op(Kind.ADD, m.half(m.random(3, 4)), view)
    model = m.model(m.mul(shared, m.reduce(Kind.SUM, shifted, (0, 1))))
    assert optimized(model, "remove_noop")["SLICE"] == 1


def test_the_axes_are_added_without_a_reshape_where_that_is_avoided():
    m = Sketch()
    y = raised(m, (1,))
    settings = Settings(limits=Limits(avoided_ops=frozenset([Kind.RESHAPE])))
    counts = optimized(m.model(m.op(Kind.RELU6, y, like=y)), level=2, steps=1, settings=settings)
    assert counts == {"EXPAND_DIMS": 3, "ADD": 1}
