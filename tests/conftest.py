import signal

import pytest

from support.samples import wasteful_bytes
from tflopt.runtime.child import Child


@pytest.fixture(autouse=True, scope="session")
def signals_reach_children():
    """A background job ignores these, and so would the commands that its tests start."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


@pytest.fixture(scope="session")
def child():
    with Child() as process:
        yield process


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "in.tflite"
    path.write_bytes(wasteful_bytes())
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.tflite"
