"""What a small file can make verification spend."""

import tracemalloc

import numpy as np
import pytest

from support.faults import saved, shared_child, verify_models
from tflopt.errors import ModelsDifferError
from tflopt.ir import Kind
from tflopt.recipes.sketch import Sketch
from tflopt.runtime.child import Child
from tflopt.verify import runner, verify


def peak_heap(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def doubling(m, x, by_adding):
    return m.add(x, x) if by_adding else m.mul(x, 2.0)


def huge_input(by_adding):
    m = Sketch()
    return m.model(doubling(m, m.input((1 << 15, 1 << 15)), by_adding))


def huge_inner_tensor(by_adding):
    m = Sketch()
    spread = m.op(Kind.TILE, m.input((4, 4)), [12_000, 10_000])
    return m.model(m.reduce(Kind.SUM, doubling(m, spread, by_adding), [0, 1]))


@pytest.mark.parametrize("make", [huge_input, huge_inner_tensor])
def test_declared_sizes_are_not_allocated(make, tmp_path):
    verdict, peak = peak_heap(lambda: verify_models(make(False), make(True), tmp_path))
    assert verdict.status == "not verified"
    assert peak < 20e6


def test_results_over_the_limit_stay_in_the_child(tmp_path, monkeypatch):
    def make(by_adding):
        m = Sketch()
        return m.model(m.op(Kind.TILE, doubling(m, m.input((4, 4)), by_adding), [100, 100]))

    monkeypatch.setattr(runner, "MOST_VALUE_BYTES", 100_000)
    verdict = verify_models(make(False), make(True), tmp_path)
    assert verdict.outputs == 0
    assert "over the limit" in str(verdict)


def looping(by_adding, is_endless=True):
    m, cond, body = Sketch(), Sketch(), Sketch()
    x = m.input((1,))
    test = cond.binary(Kind.LESS, cond.op(Kind.ABS, cond.input((1,))), 1e9 if is_endless else -1)
    graphs = {
        "cond_subgraph_index": cond.graph(test, "cond"),
        "body_subgraph_index": body.graph(body.op(Kind.NEG, body.input((1,))), "body"),
    }
    return m.model(doubling(m, m.op(Kind.WHILE, x, like=x, shape=(1,), **graphs), by_adding))


def test_an_endless_loop_is_stopped_and_the_rest_checked(tmp_path):
    with Child(time_limit=2) as child:
        verdict = verify_models(looping(False), looping(True), tmp_path, child)
    assert (verdict.regions, verdict.outputs) == (1, 0)
    assert "took over 2" in str(verdict)


def test_a_loop_that_became_endless_is_a_fault(tmp_path):
    with Child(time_limit=2) as child, pytest.raises(ModelsDifferError, match="took over"):
        verify_models(looping(False, is_endless=False), looping(False), tmp_path, child)


def test_the_whole_comparison_has_a_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_RUNS_AT_THE_LIMIT", 0)
    verdict = verify_models(looping(False), looping(True), tmp_path)
    assert verdict.unchecked[0].reason.startswith("verification took over")


def test_weights_stay_off_the_heap(tmp_path):
    def make(by_adding):
        m = Sketch()
        weights = np.tile(m.random(16, 2048), (256, 1))
        y = m.op(Kind.FULLY_CONNECTED, m.input((1, 2048)), weights, None)
        return m.model(doubling(m, y, by_adding))

    paths = saved(make(False), tmp_path / "a"), saved(make(True), tmp_path / "b")
    verdict, peak = peak_heap(lambda: verify(*paths, shared_child()))
    assert verdict.regions == 1
    assert peak < paths[0].stat().st_size / 8
