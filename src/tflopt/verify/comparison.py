"""One comparison from start to end: which inputs are tried, and what the results amount to."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx

from tflopt.errors import ModelsDifferError
from tflopt.formats import load
from tflopt.ir import Array, Model, Origin, Tensor
from tflopt.passes.circle.expand import EXPANDABLE
from tflopt.rewrite.session import Session
from tflopt.runtime.child import Child, RunError, Timeout
from tflopt.verify.blame import History
from tflopt.verify.context import Context
from tflopt.verify.interface import GraphPair, entry_pairs
from tflopt.verify.matching import Matcher, Matching
from tflopt.verify.outputs import OutputCheck
from tflopt.verify.regional import RegionCheck
from tflopt.verify.runner import OutOfTime, Runner
from tflopt.verify.samples import (
    SIZES,
    Sample,
    Sizes,
    Style,
    given_samples,
    read_inputs,
    seeded_sample,
)
from tflopt.verify.standins import stand_in
from tflopt.verify.trace import foreign_ops
from tflopt.verify.verdict import Unchecked, Verdict

_MOST_REMATCHES = 4
_LACKING = re.compile("custom op|Select TensorFlow op")


def verify(
    original: Path,
    candidate: Path,
    child: Child,
    session: Session | None = None,
    inputs: Path | None = None,
) -> Verdict:
    """Raises `ModelsDifferError`, or says what was compared and what could not be.

    `session` is the run that made `candidate` from `original`. `inputs` is an .npz file.
    """
    before, after = load(original), load(candidate)
    given = read_inputs(inputs, before) if inputs else {}
    originals = _trace_origins(before, after, session) if session else None
    history, pairs = History(session, after), entry_pairs(before, after, session)
    counts = before.op_counts()
    sources = stand_in(before, original, child), stand_in(after, candidate, child)
    size = max(original.stat().st_size, candidate.stat().st_size)
    with TemporaryDirectory(prefix="tflopt-") as folder:
        runner = Runner(child, Path(folder), size)
        distrusted: set[Tensor] = set()
        for _ in range(_MOST_REMATCHES):
            context = Context(before, after, session, history, runner)
            matcher = Matcher(originals, distrusted)
            entries = [_Entry(context, Matching(matcher, pair), sources) for pair in pairs]
            for entry in entries:
                entry.check(given)
            if not (misnamed := _between(set(context.faults)) - distrusted):
                break
            distrusted |= misnamed
    replaced = counts - before.op_counts()
    if names := [name for name in replaced if name.startswith("CUSTOM") or name in EXPANDABLE]:
        context.verdict.note(f"the original's {', '.join(names)} ran as tflopt spells it out")
    return _conclude(context, entries)


def _trace_origins(before: Model, after: Model, session: Session) -> dict[Origin, Tensor]:
    """Gives the written tensors the origins that they had in memory."""
    for written, graph in zip(after.graphs, session.model.graphs, strict=True):
        for tensor, source in zip(written.tensors, graph.tensors, strict=True):
            tensor.origin = source.origin
    return {t.origin: t for graph in before.graphs for t in graph.tensors if t.origin}


class _Entry:
    """The main graph, or that of a signature."""

    def __init__(
        self, context: Context, matching: Matching, sources: tuple[Path | Model, Path | Model]
    ) -> None:
        self._context, self._pair = context, matching.pair
        self.regions = context.check_of(matching, RegionCheck)
        self.outputs = OutputCheck(context, self.regions, sources)
        self.problems: list[str] = []
        self._failure = RunError()

    def check(self, given: Mapping[Tensor, Array]) -> None:
        try:
            own = list(given_samples(self._pair, given))
            for sample in own:
                if not self._compare(sample):
                    self._compare_regions(sample)
            if not own:
                self._check_seeded()
        except RunError as error:
            self._failure = error
            self.regions.give_up(error.brief)
        except OutOfTime as error:
            self._context.verdict.note(f"{error}, and was cut short")
            self._failure = RunError(error)
            self.regions.give_up(str(error))
        verdict = self._context.verdict
        if not self.outputs.has_run:
            verdict.note(f"outputs not compared: {self._reason()}")
        elif not self.regions.matching.is_identical:
            for link in (link for link in self.outputs.links if link not in self.outputs.telling):
                verdict.note(f"output '{link.old.name}' was NaN, constant or saturated")

    def _check_seeded(self) -> None:
        """At two sizes if there are dynamic axes; then in other styles, while results are weak."""
        sizes = list(_distinct_sizes(self._pair))
        has_indices = any(t.dtype.is_integer and not t.quant for t in self._pair.old.inputs)
        worked: list[Sizes] = []
        for style in (Style.SIGNED, Style.UNIT, Style.SMALL) if has_indices else (Style.SIGNED,):
            for size in sizes:
                if len(worked) < 2 and not self._is_hopeless():
                    worked += [size] * self._compare(seeded_sample(self._pair, size, style))
            if worked:
                break
        for size in () if worked else sizes[:2]:
            self._compare_regions(seeded_sample(self._pair, size, Style.SIGNED))
        if len(sizes) > 1 and len(worked) == 1:
            self._context.verdict.note("the original runs at only one size of its dynamic axes")
        for style in (Style.UNIT, Style.PIXELS, Style.SMALL):
            checks = self.regions.walk()
            is_weak = any(c.progress[r].is_weak for c in checks for r in c.unproven())
            has_weak_outputs = worked and not self.outputs.telling.issuperset(self.outputs.links)
            if self.regions.matching.is_identical or not (is_weak or has_weak_outputs):
                return
            sample = seeded_sample(self._pair, (worked or sizes)[0], style)
            if not (has_weak_outputs and self._compare(sample, only_unproven=True)):
                self._compare_regions(sample, only_unproven=True)

    def _reason(self) -> str:
        foreign = foreign_ops(self._pair.old.ops, not self._is_hopeless())
        is_lacking = foreign and not isinstance(self._failure, Timeout)
        return next(iter(foreign.values())) if is_lacking else self._failure.brief

    def _is_hopeless(self) -> bool:
        """Whether the original failed for a reason that other inputs will not change."""
        return isinstance(self._failure, Timeout) or bool(_LACKING.search(str(self._failure)))

    def _compare(self, sample: Sample, only_unproven: bool = False) -> bool:
        """Whether the original ran."""
        try:
            expected = self.outputs.run_original(sample)
        except RunError as error:
            self._failure = error
            return False
        self._context.runs_custom = True
        self._compare_regions(sample, only_unproven)
        self.problems += self.outputs.check(sample, expected)
        return True

    def _compare_regions(self, sample: Sample, only_unproven: bool = False) -> None:
        context = self._context
        context.visited.clear()
        self.regions.check(sample, only_unproven)
        if context.session and context.faults:
            raise ModelsDifferError(next(iter(context.faults.values())).message)


def _distinct_sizes(pair: GraphPair) -> Iterator[Sizes]:
    shapes: dict[object, Sizes] = {}
    for sizes in SIZES:
        shapes.setdefault(tuple(sizes.shape_of(tensor) for tensor in pair.new.inputs), sizes)
    yield from shapes.values()


def _between(failed: set[Tensor]) -> set[Tensor]:
    """The tensors from one that differs up to, but without, a later one that differs.

    A name that holds other values fails twice: where it is made, and where its readers are given
    the original's values instead. A fault fails only once.
    """
    between: set[Tensor] = set()
    for graph in {tensor.graph for tensor in failed if tensor.graph}:
        starts = [tensor for tensor in failed if tensor.graph is graph]
        makers = [tensor.producer for tensor in starts if tensor.producer]
        later = {node for layer in nx.bfs_layers(graph.dag, starts) for node in layer}
        earlier = nx.bfs_layers(graph.dag.reverse(copy=False), makers)
        between.update(
            n for layer in earlier for n in layer if n in later and isinstance(n, Tensor)
        )
    return between


def _conclude(context: Context, entries: list[_Entry]) -> Verdict:
    verdict = context.verdict
    outputs = [entry.outputs for entry in entries]
    problems = [problem for entry in entries for problem in entry.problems]
    do_agree = all(o.has_run and o.are_close and o.telling.issuperset(o.links) for o in outputs)
    if context.faults and not do_agree:
        problems.insert(0, next(iter(context.faults.values())).message)
    if problems:
        raise ModelsDifferError(problems[0])
    verdict.outputs = sum(len(check.telling) for check in outputs)
    for check in dict.fromkeys(check for entry in entries for check in entry.regions.walk()):
        unproven = set(check.unproven())
        for region in check.regions:
            reason = check.progress[region].reason
            if any(link.new in context.faults for link in region.targets):
                reason = "it holds other values under the same name, but the outputs agree"
            elif region not in unproven:
                verdict.regions += 1
                continue
            verdict.unchecked.append(Unchecked(region.name, check.blames[region].passes, reason))
    return verdict
