import pytest

from tflopt.runtime.child import Child


@pytest.fixture(scope="session")
def child():
    with Child() as process:
        yield process
