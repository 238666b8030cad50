"""Runs models and excerpts in the child process, within limits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic

from tflopt.errors import InputError, OutputError
from tflopt.formats import dump
from tflopt.ir import Array, Format, Graph, Model, Tensor
from tflopt.runtime.child import Child, RunError, memory_limit_for
from tflopt.runtime.litert import Call, Kernels, run
from tflopt.verify.excerpt import Excerpt

Values = dict[Tensor, Array]

MOST_VALUE_BYTES = 1 << 30
"""The most that one run may be given, and the most that it may return."""

_RUNS_AT_THE_LIMIT = 5


class OutOfTime(Exception):
    """Says nothing about either model, unlike a `RunError`."""


class Runner:
    def __init__(self, child: Child, folder: Path, model_bytes: int) -> None:
        self._child = child
        self._folder = folder
        self._written: dict[Model, Path] = {}
        self._last: Excerpt | None = None
        self._seconds = child.time_limit * (1 + model_bytes / 2**30)
        self._deadline = monotonic() + _RUNS_AT_THE_LIMIT * self._seconds
        self._memory = memory_limit_for(model_bytes)

    def whole(
        self,
        source: Path | Model,
        graph: Graph,
        number: int,
        kernels: Kernels,
        calls: Sequence[Values],
    ) -> list[Values]:
        """`graph` is subgraph `number` of the file or of the model."""
        if isinstance(source, Model):
            if source not in self._written:
                self._written[source] = self._write(source, f"whole{len(self._written)}")
            source = self._written[source]
        return self._run(source, graph, number, kernels, calls)

    def part(
        self, excerpt: Excerpt, file_format: Format, kernels: Kernels, calls: Sequence[Values]
    ) -> list[Values]:
        """Each call holds values for the tensors that the excerpt was given."""
        if not excerpt.outputs:
            return [{} for _ in calls]
        if excerpt is not self._last:
            self._last = None
            self._path = self._write(excerpt.model(file_format), "part")
            self._last = excerpt
        fed = [{port: call[tensor] for tensor, port in excerpt.ports.items()} for call in calls]
        return self._run(self._path, excerpt, 0, kernels, fed)

    def _write(self, model: Model, name: str) -> Path:
        """A file, and not bytes, so that weights go from one mapping to another."""
        path = self._folder / name
        try:
            path.unlink(missing_ok=True)
            with path.open("wb") as file:
                dump(model, file, Format.TFLITE)
        except InputError as error:
            raise RunError(str(error)) from error
        except OSError as error:
            raise OutputError(f"cannot write {path} to verify: {error.strerror}") from error
        return path

    def _run(
        self,
        path: Path,
        graph: Graph,
        number: int,
        kernels: Kernels,
        calls: Sequence[Mapping[Tensor, Array]],
    ) -> list[Values]:
        if monotonic() > self._deadline:
            raise OutOfTime(f"verification took over {_RUNS_AT_THE_LIMIT * self._seconds:.0f} s")
        numbers = {tensor: index for index, tensor in enumerate(graph.tensors)}
        results = graph.outputs + graph.exposed
        wanted = [numbers[tensor] for tensor in results]
        requests = [Call(number, {numbers[t]: v for t, v in c.items()}, wanted) for c in calls]
        with self._child.limited(self._seconds, self._memory):
            replies = self._child.call(run, path, kernels, requests, MOST_VALUE_BYTES)
        return [dict(zip(results, reply, strict=True)) for reply in replies]
