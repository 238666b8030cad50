"""Runs entries: builds, optimizes, verifies and checks each."""

import multiprocessing
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

from tflopt.errors import OutputError, TfloptError, UsageError
from tflopt.pipeline import optimize_file
from tflopt.plugins import load_plugins
from tflopt.recipes.listing import Entry
from tflopt.recipes.subjects import subjects_of
from tflopt.runtime.child import Child


class Outcome(NamedTuple):
    entry: Entry
    status: int
    message: str


def run_entries(
    entries: Sequence[Entry], out: Path | None, jobs: int, plugins: tuple[Path, ...] = ()
) -> Iterator[Outcome]:
    """In the list's order. One failure does not stop the rest."""
    load_plugins(plugins)
    if jobs == 1:
        with Child() as child:
            yield from (run_entry(entry, out, child) for entry in entries)
        return
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), load_plugins, (plugins,))
    try:
        yield from pool.map(_run_in_worker, entries, repeat(out))
    finally:
        pool.shutdown(cancel_futures=True)


def run_entry(entry: Entry, out: Path | None, child: Child) -> Outcome:
    try:
        with tempfile.TemporaryDirectory(prefix="tflopt-") as scratch:
            return Outcome(entry, 0, "; ".join(_run(entry, out, Path(scratch), child)))
    except TfloptError as error:
        return Outcome(entry, error.status, f"{entry.place}: {error}")
    except Exception as error:  # A recipe's script, or a fault of ours: the others still run.
        return Outcome(entry, 1, f"{entry.place}: {type(error).__name__}: {error}")


def _run(entry: Entry, out: Path | None, scratch: Path, child: Child) -> Iterator[str]:
    for subject in subjects_of(entry, scratch):
        destination = (out or scratch / "results") / subject.result_name
        if destination.resolve() == subject.source.resolve():
            raise UsageError(f"the result would overwrite {subject.source}; choose another --out")
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"cannot make {destination.parent}: {error.strerror}") from error
        result = optimize_file(subject.source, destination, subject.options, child)
        counts = f"{result.before.op_counts.total()} -> {result.after.op_counts.total()} operators"
        yield f"{counts}, {'; '.join(str(result.verdict).splitlines())}"


@cache
def _worker_child() -> Child:
    """It ends with the worker, when its input closes."""
    return Child()


def _run_in_worker(entry: Entry, out: Path | None) -> Outcome:
    return run_entry(entry, out, _worker_child())
