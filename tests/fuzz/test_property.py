import pytest
from hypothesis import HealthCheck, assume, given, seed, settings

from fuzz.cases import CASES, Case
from fuzz.check import check
from fuzz.running import oracle_child
from tflopt.ir import Kind
from tflopt.options import Options
from tflopt.rewrite.plan import Plan, Step
from tflopt.rewrite.rules import Effect, Rule, Scope
from tflopt.rewrite.session import Selected


@pytest.fixture(scope="module")
def child():
    with oracle_child() as process:
        yield process


@pytest.mark.parametrize("number", range(4))
def test_random_passes_keep_the_results(number, child):
    @seed(number)
    @settings(
        max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(CASES)
    def holds(case):
        assume(check(case, child).kind != "invalid")

    holds()


@pytest.mark.parametrize(
    ("flavour", "factor"),
    [("float", 1.001), ("half", 1.01), ("hybrid", 1.1), ("int8", 1.1), ("int16", 1.001)],
)
def test_weights_that_are_slightly_off_are_noticed(flavour, factor, child, monkeypatch):
    def wrong(op, b):
        weights, bias = (tensor.constant for tensor in op.inputs[1:])
        bias = bias.scaled(factor, 0)
        return b.clone(op, op.input, weights.scaled(factor, 0), bias)

    rule = Rule(wrong, ("wrong",), Scope.OP, (Kind.FULLY_CONNECTED,), Effect.ROUNDING, fused=True)
    plan = Plan([Step([Selected(rule, "wrong", True)], once=True)], Step([]))
    monkeypatch.setattr(Options, "plan", lambda options: plan)
    with pytest.raises(AssertionError, match="is off by"):
        check(Case(flavour, 1, [("dense0", 1)], ["wrong"], 0, "portable"), child)


def test_a_named_pass_does_not_undo_a_named_lowering(child):
    case = Case(
        source="half",
        seed=3930042592,
        steps=[
            ("reshape1", 3081342964),
            ("focus0", 1910446463),
            ("transpose4", 2292386193),
            ("reduction0", 3155776452),
            ("reshape2", 1470180813),
            ("with_a_constant4", 4006647660),
            ("sliced0", 4047591854),
            ("joined_and_taken_apart0", 2118686610),
        ],
        passes=["legalize", "remove_unnecessary_reshape"],
        level=0,
        target="gpu",
        limit="",
        format="tflite",
    )
    assert check(case, child)
