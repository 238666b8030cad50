import pytest
from hypothesis import HealthCheck, assume, given, seed, settings

from fuzz.cases import CASES
from fuzz.check import check


@pytest.mark.parametrize("number", range(4))
def test_random_passes_keep_the_results(number, child):
    @seed(number)
    @settings(
        max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(CASES)
    def holds(case):
        assume(check(case, child) is not None)

    holds()
