import pytest
from hypothesis import HealthCheck, assume, given, seed, settings

from fuzz.cases import CASES
from fuzz.check import check
from fuzz.running import oracle_child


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
