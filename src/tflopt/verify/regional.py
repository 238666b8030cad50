"""Gives each changed region the original's own activations, and compares its results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tflopt.ir import Kind
from tflopt.ops import spec_of
from tflopt.rewrite import Effect
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify import tolerance
from tflopt.verify.arguments import arguments_of
from tflopt.verify.candidate import Candidate
from tflopt.verify.context import Context, Fault
from tflopt.verify.judging import Case, excess
from tflopt.verify.links import Link
from tflopt.verify.matching import Matching, fixed_tensors
from tflopt.verify.regions import Region, find_regions
from tflopt.verify.reseeding import Reseeder, Round, stays_in_range
from tflopt.verify.runner import MOST_VALUE_BYTES, Values
from tflopt.verify.samples import Sample, Style
from tflopt.verify.shaking import steady_layers
from tflopt.verify.trace import Trace, Tracer, foreign_ops

_WEAK = "its results were NaN, constant, faint or saturated on every input tried"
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
                calls = arguments_of(
                    op, callee.matching.pair.old, next(iter(traces.values())).calls[-1]
                )
                if callee not in context.visited:
                    context.visited.add(callee)
                    callee.check(sample._replace(calls=calls), only_unproven)
            arguments = []

    def _compare(self, batch: list[Region], traces: dict[Kernels, Trace], sample: Sample) -> None:
        candidate = Candidate(self._context)
        for kernels, trace in traces.items():
            ready = [region for region in batch if self._is_ready(region, trace)]
            if sample.style is Style.WIDE:
                ready = [
                    r
                    for r in ready
                    if not self.blames[r].lossy and stays_in_range(r, trace.calls[0])
                ]
            others = [other for other in traces.values() if other is not trace]
            for region, results in candidate.run(ready, kernels, trace.calls):
                if isinstance(results, RunError):
                    problem = f"cannot be computed on {kernels}: {results.brief}"
                    self._fail(region, region.targets[:1], problem)
                else:
                    self._judge(region, kernels, trace.calls, results, others)
        for kernels, trace in list(traces.items())[:1]:
            ready = [region for region in batch if self._is_ready(region, trace)]
            self._try_other_values(ready, Reseeder(self._context, kernels, trace, sample))

    def _try_other_values(self, regions: list[Region], reseeder: Reseeder) -> None:
        """Wide ones for all, and then any at all for those whose results were too weak to tell."""
        kernels, graph = reseeder.kernels, self.matching.pair.old

        def compare(rounds: Iterator[Round], is_real: bool) -> None:
            for group, calls in rounds:
                for region, got in Candidate(self._context).run(group, kernels, calls):
                    if not isinstance(got, RunError):
                        self._judge(region, kernels, calls, got, is_real=is_real)

        compare(reseeder.wide([r for r in regions if not self.blames[r].lossy], graph), True)
        weak = [r for r in regions if self.progress[r].is_weak and self.progress[r].unproven]
        compare(reseeder.arbitrary(weak), False)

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
        if self._may_hide_two_faults(region):
            precision = precision._replace(noise=0)
        if not progress.is_weak:
            progress.is_weak, progress.reason = True, _WEAK
        # Kernels do not agree on what becomes of a NaN.
        if tolerance.has_nan(call[t] for call in calls for t in region.old_reads):
            return
        case = Case(region.targets, calls, results, kernels, precision, [t.calls for t in others])
        case.steady = steady_layers(region) if kernels is Kernels.BUILTIN else ()
        if blame.effect is Effect.LOSSY:
            problems = case.broken()
            for change in case.changes() if is_real else ():
                self._context.record_loss(blame.lossy, change)
        else:
            problems = excess(case, self._context, region.old_ops, region.starts)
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

    def _may_hide_two_faults(self, region: Region) -> bool:
        """Two look like a misused name, and all the layers between them would excuse a lot."""
        made = (tensor for op in region.new_ops for tensor in op.outputs)
        layers = sum(bool(spec_of(op).weights) for op in region.new_ops)
        return layers > 1 and not self._context.misnamed.isdisjoint(made)

    def _fail(self, region: Region, links: list[Link], problem: str) -> None:
        for link in links:
            message = f"tensor '{link.old.name}' {problem}{self.blames[region].advice()}"
            self._context.faults.setdefault(link.new, Fault(link.new, message))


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
