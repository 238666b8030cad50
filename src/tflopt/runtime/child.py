"""A child process that runs functions for us, so that a crash or a hang cannot take tflopt down."""

from __future__ import annotations

import faulthandler
import os
import pickle
import resource
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ParamSpec, Self, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

TIME_LIMIT = 120.0
_BASE_MEMORY = 4 << 30
_MEMORY_PER_BYTE = 16  # Four-bit weights may be unpacked to float32, and then packed again.
_BRIEF = 160
_TIMED_OUT = 1  # The status with which faulthandler ends a process.


def memory_limit_for(model_bytes: int) -> int:
    return _BASE_MEMORY + _MEMORY_PER_BYTE * model_bytes


class RunError(Exception):
    """The runtime refused a model, crashed on it or took too long."""

    @property
    def brief(self) -> str:
        return textwrap.shorten(str(self), _BRIEF, placeholder="...")


class Timeout(RunError):
    """The runtime took too long."""


class Child:
    """Starts on first use, and again after a crash. Use it in a `with` block."""

    def __init__(
        self, time_limit: float = TIME_LIMIT, environment: dict[str, str] | None = None
    ) -> None:
        self.time_limit = time_limit
        self._memory_limit: int | None = None
        self.environment = environment
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        """Call it early to let the child load while this process does other work."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self.environment,
            )
        return self._process

    @contextmanager
    def limited(self, seconds: float, memory: int) -> Iterator[None]:
        """Other limits for the calls in the block. Mapped files do not count as memory."""
        usual = self.time_limit, self._memory_limit
        self.time_limit, self._memory_limit = seconds, memory
        try:
            yield
        finally:
            self.time_limit, self._memory_limit = usual

    def call(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs a module-level function there. Whatever goes wrong is a `RunError`."""
        process = self.start()
        assert process.stdin and process.stdout
        try:
            request = self.time_limit, self._memory_limit, function, args, kwargs
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            succeeded, result = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            status = process.wait()
            self.close()
            if status == _TIMED_OUT:
                raise Timeout(f"the runtime took over {self.time_limit:g} s") from error
            raise RunError(f"the runtime crashed (status {status})") from error
        if not succeeded:
            raise RunError(result)
        return cast(R, result)

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _serve() -> None:
    # Native code prints on stdout, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    import tflopt.runtime.litert  # noqa: F401  (loads while the parent still works)

    requests = os.fdopen(0, "rb")
    usual, most = resource.getrlimit(resource.RLIMIT_DATA)
    while requests.peek(1):
        time_limit, memory_limit, function, args, kwargs = pickle.load(requests)
        if memory_limit and not 0 <= usual < memory_limit:
            resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, most))
        faulthandler.dump_traceback_later(time_limit, exit=True)
        reply: tuple[bool, Any]
        try:
            reply = True, function(*args, **kwargs)
        except Exception as error:
            reply = False, " ".join(str(error).split()) or type(error).__name__
        faulthandler.cancel_dump_traceback_later()
        resource.setrlimit(resource.RLIMIT_DATA, (usual, most))
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del args, kwargs, reply


if __name__ == "__main__":
    _serve()
