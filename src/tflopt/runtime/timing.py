"""Times models on LiteRT. These functions may crash the process: call them through a `Child`."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tflopt.runtime.litert import Kernels, Source, open_interpreter

_SHORTEST_TURN = 0.002
_FEWEST_ROUNDS = 3


class Job(NamedTuple):
    source: Source
    inputs: Sequence[NDArray[Any]]


class Timing(NamedTuple):
    """Times are in seconds."""

    samples: list[float]
    load: float
    partitions: int
    fallbacks: list[int]
    """The positions of the main graph's operators that XNNPACK left to the built-in kernels."""


def time_in_turn(jobs: Sequence[Job], threads: int, seconds: float) -> list[Timing]:
    """The models take short turns, so that whatever else the machine does slows them alike."""
    # The thread's own time leaves out other processes, but would also leave out the workers.
    clock = time.thread_time if threads == 1 else time.perf_counter
    loaded = [_Loaded(job, clock, num_threads=threads) for job in jobs]
    calls = [max(int(_SHORTEST_TURN / model.turn(1)), 1) for model in loaded]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(rounds) < _FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds.append([model.turn(count) for model, count in zip(loaded, calls, strict=True)])
    return [
        Timing(list(samples), model.load, *delegation(model.interpreter))
        for model, samples in zip(loaded, zip(*rounds, strict=True), strict=True)
    ]


def activations(job: Job, tensors: Sequence[int]) -> list[NDArray[Any]]:
    """The values that these tensors of the main graph take."""
    options = {"experimental_preserve_all_tensors": True}
    interpreter = _Loaded(job, time.thread_time, **options).interpreter
    return [interpreter.get_tensor(index) for index in tensors]


def delegation(interpreter: Any) -> tuple[int, list[int]]:
    """How many partitions XNNPACK runs in the main graph, and the operators that it leaves.

    LiteRT lists the absorbed operators too, so this walks back from the outputs, taking a
    partition wherever one makes the tensor.
    """
    nodes = interpreter._get_ops_details()
    partitions = [node for node in nodes if node["op_name"] == "DELEGATE"]
    makers = {tensor: node for node in nodes for tensor in node["outputs"]}
    waiting = [detail["index"] for detail in interpreter.get_output_details()]
    waiting += [tensor for node in partitions for tensor in node["inputs"]]
    left: set[int] = set()
    while waiting:
        node = makers.pop(waiting.pop(), None)
        if node and node["op_name"] != "DELEGATE":
            left.add(node["index"])
            waiting += list(node["inputs"])
    return len(partitions), sorted(left)


class _Loaded:
    """A model that has run once, and so has packed its weights."""

    def __init__(self, job: Job, clock: Callable[[], float], **options: Any) -> None:
        self._clock = clock
        start = clock()
        self.interpreter = open_interpreter(job.source, Kernels.XNNPACK, **options)
        details = self.interpreter.get_input_details()
        self._inputs = {d["index"]: value for d, value in zip(details, job.inputs, strict=True)}
        for detail, value in zip(details, job.inputs, strict=True):
            if tuple(detail["shape"]) != value.shape:
                self.interpreter.resize_tensor_input(detail["index"], value.shape)
        self.interpreter.allocate_tensors()
        self.load = clock() - start
        self.turn(1)

    def turn(self, calls: int) -> float:
        for index, value in self._inputs.items():
            self.interpreter.set_tensor(index, value)
        start = self._clock()
        for _ in range(calls):
            self.interpreter.invoke()
        return max(self._clock() - start, 1e-9) / calls
