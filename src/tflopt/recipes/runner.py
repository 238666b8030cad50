"""Runs entries: builds, optimizes, verifies and checks each."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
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
from tflopt.signals import exit_on_signals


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
    done = 0
    try:
        with _workers(jobs, plugins) as pool:
            for outcome in pool.map(_run_in_worker, entries, repeat(out)):
                done += 1
                yield outcome
    except BrokenProcessPool:
        if len(entries) == 1:
            yield Outcome(entries[0], 1, f"{entries[0].place}: its process crashed or was killed")
            return
        # Any entry that was running may be the cause, so the first of them runs alone.
        for part in (entries[done : done + 1], entries[done + 1 :]):
            yield from run_entries(part, out, jobs, plugins)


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


@contextmanager
def _workers(jobs: int, plugins: tuple[Path, ...]) -> Iterator[ProcessPoolExecutor]:
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    with ProcessPoolExecutor(jobs, context, _start_worker, (plugins,)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()).difference(others):
                worker.terminate()
            raise


def _start_worker(plugins: tuple[Path, ...]) -> None:
    load_plugins(plugins)
    exit_on_signals()


@cache
def _worker_child() -> Child:
    """It ends with the worker, when its input closes."""
    return Child()


def _run_in_worker(entry: Entry, out: Path | None) -> Outcome:
    try:
        return run_entry(entry, out, _worker_child())
    except SystemExit:  # The pool would catch it, and go on with the next entry.
        _worker_child().close()
        os._exit(1)
