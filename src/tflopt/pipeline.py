"""The main job: load, rewrite, verify, save."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from tflopt.budgets import Budget
from tflopt.errors import UsageError
from tflopt.formats import dump, format_for, load, replacing
from tflopt.ir import Format, Model
from tflopt.ops.releases import Release, minimum_runtime
from tflopt.passes import PASSES
from tflopt.passes.circle.expand import EXPAND_CIRCLE_OPS, EXPANDABLE
from tflopt.rewrite.engine import run_plan
from tflopt.rewrite.plan import Plan, Step, make_plan
from tflopt.rewrite.session import Session, Settings
from tflopt.runtime.child import Child
from tflopt.targets import TARGETS
from tflopt.verify import Verdict, verify

DEFAULT_LEVEL = 2


@dataclass(frozen=True)
class Options:
    level: int | None = None
    """None means -O2, or only the named passes if there are any."""
    passes: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    target: str = "portable"
    verify: bool = True
    inputs: Path | None = None
    """An .npz file of the user's own inputs, for verification."""
    strict: bool = False
    """Whether to fail on a change that is unchecked, and on an operator that the target refuses."""
    settings: Settings = field(default_factory=Settings)
    budget: Budget = field(default_factory=Budget)

    @property
    def effective_level(self) -> int:
        return (0 if self.passes else DEFAULT_LEVEL) if self.level is None else self.level

    def plan(self) -> Plan:
        if self.target not in TARGETS:
            raise UsageError(f"there is no target '{self.target}'; try {', '.join(TARGETS)}")
        return make_plan(self.effective_level, self.passes, self.skip, self.target)


@dataclass(frozen=True)
class Snapshot:
    """A model in figures."""

    op_counts: Counter[str]
    size: int
    minimum_runtime: Release

    @classmethod
    def of(cls, model: Model, path: Path) -> "Snapshot":
        return cls(model.op_counts(), path.stat().st_size, minimum_runtime(model))


@dataclass(frozen=True)
class Result:
    before: Snapshot
    after: Snapshot
    session: Session
    verdict: Verdict | None


def optimize_file(
    source: Path, destination: Path, options: Options, shared_child: Child | None = None
) -> Result:
    """Whatever goes wrong, `destination` is either untouched or complete and verified."""
    plan = options.plan()
    with nullcontext(shared_child) if shared_child else Child() as child:
        if options.verify:
            child.start()
        model = load(source)
        before = Snapshot.of(model, source)
        output_format = format_for(destination, model.format)
        with replacing(destination) as draft:
            session = rewrite(model, output_format, options, child, plan)
            with draft.open("wb") as file:
                dump(model, file, output_format)
            after = Snapshot.of(model, draft)
            options.budget.enforce(after.op_counts, after.size)
            verdict = (
                verify(source, draft, child, session, options.inputs) if options.verify else None
            )
            return Result(before, after, session, verdict)


def rewrite(
    model: Model, output_format: Format, options: Options, child: Child, plan: Plan
) -> Session:
    """Changes `model` in place, and returns the record of what was done."""
    settings = replace(options.settings, level=options.effective_level)
    target = TARGETS[options.target](model, settings.limits)
    session = Session(model, output_format, target, settings, child)
    run_plan(session, _with_expansion(plan, options, session), plan.finish)
    return session


def _with_expansion(plan: Plan, options: Options, session: Session) -> Iterator[Step]:
    """The plan's steps; then, if Circle's operators are left, their expansion and a clean-up."""
    yield from plan.steps
    is_tflite = session.output_format is Format.TFLITE
    if is_tflite and any(op.kind in EXPANDABLE for op in session.model.ops):
        session.model.note("Circle's own operators were spelled out, because .tflite has none")
        undone = [
            p.name for p in PASSES.values() if any(p.undoes(PASSES[n]) for n in options.passes)
        ]
        skip = (*options.skip, *undone)
        yield from make_plan(
            options.effective_level, [EXPAND_CIRCLE_OPS], skip, options.target
        ).steps
