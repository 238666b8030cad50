"""The main job: load, rewrite, verify, save."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tflopt.edits.names import ends_named
from tflopt.errors import ExpectationError
from tflopt.formats import dump, format_for, load, replacing
from tflopt.ir import Format, Model
from tflopt.ops.releases import Release, minimum_runtime
from tflopt.options import Options
from tflopt.passes import PASSES
from tflopt.passes.circle.expand import EXPAND_CIRCLE_OPS, EXPANDABLE
from tflopt.rewrite.engine import run_plan
from tflopt.rewrite.plan import Plan, Step, describe_skips, make_plan
from tflopt.rewrite.rules import Effect
from tflopt.rewrite.session import Session
from tflopt.runtime.child import Child
from tflopt.targets import TARGETS, Refused

if TYPE_CHECKING:
    from tflopt.verify import Verdict


@dataclass(frozen=True)
class Snapshot:
    """A model file in a few figures."""

    path: Path
    op_counts: Counter[str]
    size: int
    minimum_runtime: Release

    @classmethod
    def of(cls, model: Model, path: Path) -> Snapshot:
        return cls(path, model.op_counts(), path.stat().st_size, minimum_runtime(model))


@dataclass(frozen=True)
class Result:
    options: Options
    before: Snapshot
    after: Snapshot
    session: Session
    refused: list[Refused]
    """The operators that the target still does not take."""
    verdict: Verdict | None


class Watcher:
    """Follows a run, to show progress or to dump graphs."""

    def phase(self, name: str) -> None:
        """Called with "loading", "rewriting", "writing" and "verifying"."""

    def step(self, session: Session) -> None:
        """Called before the first step of the plan, and after each."""


def optimize_file(
    source: Path, destination: Path, options: Options, child: Child | None = None
) -> Result:
    """Whatever goes wrong, `destination` is either untouched or complete and verified."""
    with optimizing(source, destination, options, child) as result:
        return result


@contextmanager
def optimizing(
    source: Path,
    destination: Path,
    options: Options,
    child: Child | None = None,
    watchers: tuple[Watcher, ...] = (),
) -> Iterator[Result]:
    """Inside the block both of the result's files exist. `destination` changes when it ends."""

    def enter(phase: str) -> None:
        for watcher in watchers:
            watcher.phase(phase)

    plan = options.plan()
    with ExitStack() as stack:
        child = child or stack.enter_context(Child())
        if options.verify:
            child.start()
        enter("loading")
        model = load(source)
        before = Snapshot.of(model, source)
        output_format = format_for(destination, model.format)
        draft = stack.enter_context(replacing(destination))
        if options.edits:
            # Beside OUT, because a model may not fit in the system's temporary folder.
            scratch = tempfile.TemporaryDirectory(prefix=draft.name, dir=draft.parent)
            source = Path(stack.enter_context(scratch)) / "edited"
            model = _edited(model, options, source)
        for name in options.settings.only_io:
            ends_named(model, name)
        if options.skip:
            model.notes += describe_skips(replace(options, skip=()).plan(), options.skip)
        enter("rewriting")
        session = rewrite(model, output_format, options, child, plan, watchers)
        model.notes += _idle_interface_passes(options, session)
        enter("writing")
        _write(model, draft, output_format)
        after, refused = Snapshot.of(model, draft), session.target.refusals()
        options.budget.enforce(after.op_counts, after.size)
        if options.strict and refused:
            raise ExpectationError("; ".join(describe_refused(refused, options.target)))
        verdict = None
        if options.verify:
            from tflopt.verify import verify

            enter("verifying")
            verdict = verify(source, draft, child, session, options.inputs)
            if options.strict:
                verdict.require_complete()
        yield Result(options, before, after, session, refused, verdict)


def rewrite(
    model: Model,
    output_format: Format,
    options: Options,
    child: Child,
    plan: Plan,
    watchers: tuple[Watcher, ...] = (),
) -> Session:
    """Changes `model` in place, and returns the record of what was done."""

    def after_step(session: Session) -> None:
        for watcher in watchers:
            watcher.step(session)

    session = new_session(model, output_format, options, child)
    session.after_step = after_step
    after_step(session)
    run_plan(session, _with_expansion(plan, options, session), plan.finish)
    return session


def new_session(model: Model, output_format: Format, options: Options, child: Child) -> Session:
    target = TARGETS[options.target](model, options.settings.limits)
    return Session(model, output_format, target, options.effective_settings, child)


def describe_refused(refused: list[Refused], target: str) -> Iterator[str]:
    kinds = Counter((entry.op.type_name, entry.reason, entry.remedy) for entry in refused)
    for (type_name, reason, remedy), count in kinds.items():
        advice = f" (try {remedy})" if remedy else ""
        yield f"the {target} target refuses {count} {type_name}: {reason}{advice}"


def _idle_interface_passes(options: Options, session: Session) -> Iterator[str]:
    """Whoever names one is about to change the caller's code to match."""
    others = {rewrite.pass_name for rewrite in session.rewrites}.union(options.skip)
    for name in dict.fromkeys(options.passes):
        if name not in others and PASSES[name].effect is Effect.INTERFACE:
            refusals = (found for s, found in session.refusals.items() if s.pass_name == name)
            yield "; ".join([f"{name} changed nothing", *chain.from_iterable(refusals)])


def _write(model: Model, path: Path, file_format: Format) -> None:
    with path.open("wb") as file:
        dump(model, file, file_format)


def _edited(model: Model, options: Options, path: Path) -> Model:
    """The edited model is the original that the passes are checked against, so it gets a file."""
    options.edits.apply(model)
    _write(model, path, model.format)
    edited = load(path)
    edited.notes = model.notes
    return edited


def _with_expansion(plan: Plan, options: Options, session: Session) -> Iterator[Step]:
    """The plan's steps; then, if Circle's operators are left, their expansion and a clean-up."""
    yield from plan.steps
    is_tflite = session.output_format is Format.TFLITE
    if is_tflite and any(op.kind in EXPANDABLE for op in session.model.ops):
        session.model.note("Circle's own operators were spelled out, because .tflite has none")
        named = [PASSES[name] for name in options.passes]
        undone = [p.name for p in PASSES.values() if any(p.undoes(other) for other in named)]
        skip = [name for name in (*options.skip, *undone) if name != EXPAND_CIRCLE_OPS]
        level = options.effective_level
        yield from make_plan(level, [EXPAND_CIRCLE_OPS], skip, options.target).steps
