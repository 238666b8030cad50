"""The latency of whole models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tflopt.errors import InputError
from tflopt.formats import dumps, load
from tflopt.ir import Format, Model
from tflopt.runtime.child import Child, RunError
from tflopt.runtime.timing import Job, Timing, time_in_turn
from tflopt.verify.samples import Sizes, Style, require_room, seeded
from tflopt.verify.standins import stand_in


class Subject(NamedTuple):
    """A file, as LiteRT gets it."""

    path: Path
    model: Model
    job: Job

    @classmethod
    def of(cls, path: Path, child: Child) -> "Subject":
        model = load(path)
        runnable = stand_in(model, path, child) if model.format is Format.CIRCLE else path
        source = dumps(runnable, Format.TFLITE) if isinstance(runnable, Model) else runnable
        try:
            require_room(model.main.inputs, Sizes())
        except RunError as error:
            raise InputError(f"cannot run {path}: {error}") from error
        generator = np.random.default_rng(0)
        values = [
            seeded(t, Sizes().shape_of(t), Style.SIGNED, generator) for t in model.main.inputs
        ]
        return cls(path, model, Job(source, values))


@dataclass(frozen=True)
class Latency:
    model: str
    latency_ms: float
    """The lower quartile: disturbances only ever add time."""
    spread: float
    """The distance between the quartiles, as a share of the latency."""
    speed_up: float
    """Over the first model."""
    load_ms: float
    partitions: int
    fallbacks: dict[str, int]


def typical(samples: Sequence[float]) -> float:
    return float(np.quantile(samples, 0.25))


def measure(
    subjects: Sequence[Subject], child: Child, threads: int, seconds: float
) -> list[Latency]:
    """Runs each model's main graph on seeded inputs, for about `seconds` in all."""
    try:
        timings = child.call(time_in_turn, [subject.job for subject in subjects], threads, seconds)
    except RunError as error:
        for subject in subjects if len(subjects) > 1 else ():
            measure([subject], child, threads, 0)  # To name the one that fails.
        names = " with ".join(str(subject.path) for subject in subjects)
        raise InputError(f"LiteRT cannot run {names}: {error}") from error
    baseline = typical(timings[0].samples)
    return [_summary(*pair, baseline) for pair in zip(subjects, timings, strict=True)]


def _summary(subject: Subject, timing: Timing, baseline: float) -> Latency:
    latency = typical(timing.samples)
    left = [subject.model.main.ops[position] for position in timing.fallbacks]
    # XNNPACK decodes weights once, at load, without listing those operators as its own.
    fallbacks = Counter(op.type_name for op in left if not op.output.is_constant)
    return Latency(
        model=str(subject.path),
        latency_ms=latency * 1e3,
        spread=float(np.quantile(timing.samples, 0.75)) / latency - 1,
        speed_up=baseline / latency,
        load_ms=timing.load * 1e3,
        partitions=timing.partitions,
        fallbacks=dict(fallbacks.most_common()),
    )
