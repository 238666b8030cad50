import pytest

from support.judges import Judges


@pytest.fixture(scope="package")
def judges():
    with Judges() as opened:
        yield opened
