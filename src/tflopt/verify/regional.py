"""Gives each changed region the original's own activations, and compares its results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tflopt.ir import Kind, Op
from tflopt.rewrite import Effect
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify import tolerance
from tflopt.verify.context import Context, Fault
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.judging import Case, excess
from tflopt.verify.links import Link, as_new, has_values
from tflopt.verify.matching import Matching, fixed_tensors, is_stateful
from tflopt.verify.regions import Region, find_regions
from tflopt.verify.reseeding import independent_groups, layers_outside, reads_freely, reseeded
from tflopt.verify.runner import MOST_VALUE_BYTES, Values
from tflopt.verify.samples import Sample, Style
from tflopt.verify.trace import Trace, Tracer, foreign_ops

_WEAK = "its results were NaN, constant or saturated on every input tried"
_ONLY_SEEDED = f"{_WEAK}, and it differs on values that it may never get"
_DROWNED = "its results were swamped by rounding on every input tried"

_BATCH_BYTES = MOST_VALUE_BYTES // 4


@dataclass(eq=False)
class _Progress:
    unproven: set[Link]
    reason: str = "it was never reached"
    is_weak: bool = False
    is_disputed: bool = False
    """Whether it differed on seeded values. Agreeing on fainter ones then proves nothing."""


class RegionCheck:
    """The regions of one graph and of those that it calls, over any number of samples."""

    def __init__(self, context: Context, matching: Matching) -> None:
        self._context, self.matching = context, matching
        self.regions = find_regions(matching)
        self.blames = {r: context.history.blame(r, matching.pair.new) for r in self.regions}
        self.progress = {region: _Progress(set(region.targets)) for region in self.regions}
        self._from_shapes = fixed_tensors(matching.pair.old, (Kind.SHAPE, Kind.RANK))
        self.callees = [(op, context.check_of(m, RegionCheck)) for op, m in matching.calls]

    def walk(self) -> list[RegionCheck]:
        checks = [self]
        for check in checks:
            checks += [c for c in dict.fromkeys(c for _, c in check.callees) if c not in checks]
        return checks

    def unproven(self) -> list[Region]:
        return [r for r, progress in self.progress.items() if progress.unproven or not r.targets]

    def give_up(self, reason: str) -> None:
        for check in self.walk():
            for progress in check.progress.values():
                progress.reason = progress.reason if progress.is_weak else reason

    def check(self, sample: Sample, only_unproven: bool = False) -> None:
        context, pair = self._context, self.matching.pair
        foreign = foreign_ops(pair.old.ops, context.runs_custom, context.runs_loops)
        tracer = Tracer(context.runner, pair.old, context.before.format, foreign)
        callees = [
            (op, callee)
            for op, callee in self.callees
            if not only_unproven or any(check.unproven() for check in callee.walk())
        ]
        arguments = [t for op, _ in callees for t in (*op.operands, *op.outputs)]
        for batch in _batches(self.unproven() if only_unproven else self.regions):
            wanted = [*(tensor for region in batch for tensor in region.traced), *arguments]
            traces = {}
            for kernels in sample.kernels if wanted else ():
                try:
                    traces[kernels] = tracer.trace(wanted, sample, kernels)
                except RunError as error:
                    self.give_up(f"the original does not run: {error.brief}")
            self._compare(batch, traces, sample)
            for op, callee in callees if traces and arguments else ():
                values = _arguments(op, callee.matching, next(iter(traces.values())).calls[-1])
                if callee not in context.visited:
                    context.visited.add(callee)
                    callee.check(sample._replace(calls=[values]), only_unproven)
            arguments = []

    def _compare(self, batch: list[Region], traces: dict[Kernels, Trace], sample: Sample) -> None:
        cache: dict[tuple[Region, ...], Excerpt] = {}
        for kernels, trace in traces.items():
            ready = [region for region in batch if self._is_ready(region, trace)]
            others = [other for other in traces.values() if other is not trace]
            for region, results in self._run_candidate(ready, kernels, trace.calls, cache):
                if isinstance(results, RunError):
                    problem = f"cannot be computed on {kernels}: {results.brief}"
                    self._fail(region, region.targets[:1], problem)
                else:
                    self._judge(region, kernels, trace.calls, results, others)
        for kernels, trace in list(traces.items())[:1]:
            if sample.is_first:
                self._try_wide(
                    [r for r in batch if self._is_ready(r, trace)], kernels, trace, sample
                )
            weak = [r for r in batch if self.progress[r].is_weak and self.progress[r].unproven]
            for group in independent_groups(r for r in weak if self._is_ready(r, trace)):
                self._try_seeded(group, kernels, trace, sample)

    def _is_ready(self, region: Region, trace: Trace) -> bool:
        reasons = [trace.skipped[op] for op in region.old_ops if op in trace.skipped]
        reasons += foreign_ops(region.new_ops, self._context.runs_custom).values()
        for tensor in (t for t in region.traced if t not in trace.calls[0]):
            lacking = f"the values of '{tensor.name}' cannot be had"
            reasons.append(
                trace.skipped.get(tensor.producer, lacking) if tensor.producer else lacking
            )
        if not region.targets:
            reasons.append("no result depends on it")
        if reasons and not self.progress[region].is_weak:
            self.progress[region].reason = reasons[0]
        return not reasons

    def _run_candidate(
        self,
        regions: list[Region],
        kernels: Kernels,
        calls: list[Values],
        cache: dict[tuple[Region, ...], Excerpt],
    ) -> Iterator[tuple[Region, list[Values] | RunError]]:
        """All at once. If that fails, each half is tried, to find the region that does."""
        reads = {new: link for region in regions for new, link in region.reads.items()}
        if (key := tuple(regions)) not in cache:
            results = [link.new for region in regions for link in _computed(region)]
            state = [op for region in regions for op in region.new_ops if is_stateful(op)]
            cache[key] = Excerpt(results, reads, state)
        context = self._context
        try:
            fed = [as_new(reads.values(), call) for call in calls]
            got = context.runner.part(cache[key], context.after.format, kernels, fed)
        except RunError as error:
            if len(regions) == 1:
                yield regions[0], error
            for half in (regions[: len(regions) // 2], regions[len(regions) // 2 :]):
                if len(regions) > 1 and not (context.session and context.faults):
                    yield from self._run_candidate(half, kernels, calls, cache)
            return
        for region in regions:
            made = {link.new for link in _computed(region)}
            sources = [(t.new, got if t.new in made else fed) for t in region.targets]
            yield region, [{t: source[i][t] for t, source in sources} for i in range(len(calls))]

    def _judge(
        self,
        region: Region,
        kernels: Kernels,
        calls: list[Values],
        results: list[Values],
        others: Sequence[Trace] = (),
        is_real: bool = True,
    ) -> None:
        """On values that are not `is_real`, only agreement counts."""
        blame, progress = self.blames[region], self.progress[region]
        precision = tolerance.precision_of(region.old_ops + region.new_ops, blame.effect)
        # XNNPACK may leave an operator to another kernel; the built-in ones have no such excuse.
        is_repeatable = precision is tolerance.EXACT and kernels is Kernels.BUILTIN
        if is_repeatable and tolerance.rounds_alike(region.old_ops, region.new_ops):
            precision = precision._replace(noise=0)
        if not progress.is_weak:
            progress.is_weak, progress.reason = True, _WEAK
        # Kernels do not agree on what becomes of a NaN.
        if tolerance.has_nan(call[t] for call in calls for t in region.old_reads):
            return
        case = Case(region.targets, calls, results, kernels, precision, [t.calls for t in others])
        if blame.effect is Effect.LOSSY:
            problems = case.misshapen()
            for change in case.changes() if is_real else ():
                self._context.record_loss(blame.lossy, change)
        else:
            problems = excess(case, self._context, region.old_ops, region.old_reads)
        progress.is_disputed |= bool(problems)
        if progress.is_disputed or case.drowned:
            progress.reason = _ONLY_SEEDED if progress.is_disputed else _DROWNED
        for link, problem in problems.items() if is_real else ():
            self._fail(region, [link], problem)
        if progress.is_disputed and not is_real:
            return
        for link in set(region.targets) - problems.keys() - case.drowned:
            faint = case.limit(link).largest
            is_telling = (tolerance.is_telling(call[link.old], link.old, faint) for call in calls)
            if link.old in self._from_shapes or any(is_telling):
                progress.unproven.discard(link)

    def _try_wide(
        self, regions: list[Region], kernels: Kernels, trace: Trace, sample: Sample
    ) -> None:
        """Noise fades in a trained network, so each layer before a region gives wide values."""
        context, graph = self._context, self.matching.pair.old
        fitting = (r for r in regions if reads_freely(r) and not self.blames[r].lossy)
        for group in independent_groups(fitting):
            if not (made_up := dict.fromkeys(layers_outside(group, graph), "")):
                continue
            tracer = Tracer(context.runner, graph, context.before.format, made_up | trace.skipped)
            wanted = [tensor for region in group for tensor in region.traced]
            try:
                calls = tracer.trace(wanted, sample._replace(style=Style.WIDE), kernels).calls
            except RunError:
                continue
            real = trace.calls[0]
            alike = {
                t for t, values in calls[0].items() if real.get(t, values).shape == values.shape
            }
            group = [region for region in group if alike.issuperset(region.traced)]
            for region, got in self._run_candidate(group, kernels, calls, {}):
                if not isinstance(got, RunError):
                    self._judge(region, kernels, calls, got)

    def _try_seeded(
        self, regions: list[Region], kernels: Kernels, trace: Trace, sample: Sample
    ) -> None:
        """Where the activations have died or saturated, values of our own may still tell.

        A rule may rely on what the operators before it guarantee, so a difference proves nothing.
        """
        context = self._context
        excerpt, given = reseeded(regions, trace.calls, sample.style)
        try:
            wanted = context.runner.part(excerpt, context.before.format, kernels, given)
        except RunError:
            return
        calls = [a | b for a, b in zip(given, wanted, strict=True)]
        for region, got in self._run_candidate(regions, kernels, calls, {}):
            if not isinstance(got, RunError):
                self._judge(region, kernels, calls, got, is_real=False)

    def _fail(self, region: Region, links: list[Link], problem: str) -> None:
        for link in links:
            message = f"tensor '{link.old.name}' {problem}{self.blames[region].advice()}"
            self._context.faults.setdefault(link.new, Fault(link.new, message))


def _computed(region: Region) -> list[Link]:
    """The other targets are tensors that the candidate's side is given."""
    return [
        link
        for link in region.targets
        if region.reads.get(link.new, link) == link and not link.new.is_input
    ]


def _batches(regions: list[Region]) -> Iterator[list[Region]]:
    """At least one, and each with activations that fit in memory."""
    batch: list[Region] = []
    size = 0
    for region in regions:
        needed = sum(tensor.nbytes for tensor in region.traced) // 2
        if batch and size + needed > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(region)
        size += needed
    yield batch


def _arguments(op: Op, callee: Matching, values: Values) -> Values:
    """What a call passes. A loop's state often starts as zeros, so its last state is taken."""
    parameters = callee.pair.old.inputs
    operands = op.inputs[len(op.inputs) - len(parameters) :]
    given = {p: values[t] for p, t in zip(parameters, operands, strict=False) if t in values}
    for parameter, last in zip(parameters, op.outputs, strict=False):
        is_state = op.kind is Kind.WHILE and tolerance.is_real(last) and has_values(last)
        if is_state and last in values and values[last].shape == np.shape(given.get(parameter, ())):
            given[parameter] = values[last]
    return given
