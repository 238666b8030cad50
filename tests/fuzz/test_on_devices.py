from collections import Counter

import pytest
from hypothesis import HealthCheck, given, seed, settings

from fuzz.cases import CASES, Case
from fuzz.devices import Trial
from fuzz.graphs import FLAVOURS
from fuzz.running import oracle_child
from support.judges import Judges, needs_gpu, needs_micro
from support.probes import probe
from support.rewriting import as_bytes
from tflopt.ir import Kind
from tflopt.targets.arena import PLAN, encode_plan


@pytest.fixture(scope="module")
def helpers():
    with Judges() as judges, oracle_child() as child:
        yield judges, child


def outcomes(trial, count):
    """Of random graphs only: some recipes need TensorFlow, which is slow to load."""
    totals = Counter()

    @seed(0)
    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=["generate"],
        suppress_health_check=list(HealthCheck),
    )
    @given(CASES.filter(lambda case: case.source in FLAVOURS).map(Case.scattered))
    def holds(case):
        totals[trial.check(case).kind] += 1

    holds()
    return totals


@needs_gpu
def test_random_results_are_right_on_the_gpu(helpers):
    assert outcomes(Trial("gpu", *helpers), 30)["ran"] > 10


@needs_micro
def test_random_results_and_their_plans_are_right_on_micro(helpers):
    totals = outcomes(Trial("micro", *helpers), 60)
    assert min(totals["ran"], totals["ran, planned"], totals["ran, planned again"]) > 1


@needs_micro
def test_a_plan_that_overlaps_live_tensors_is_noticed(helpers):
    model = probe(lambda m: m.add(x := m.x(), m.op(Kind.TANH, x)))
    model.metadata.append((PLAN, encode_plan(model, dict.fromkeys(model.main.tensors, 0))))
    with pytest.raises(AssertionError, match="memory plan"):
        Trial("micro", *helpers).check_plan(as_bytes(model), 1)
