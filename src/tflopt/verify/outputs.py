"""Compares the final outputs of the two files, run as their users run them."""

from pathlib import Path

from tflopt.errors import ModelsDifferError
from tflopt.ir import Graph, Kind, Model, Op, Tensor
from tflopt.ir.calls import with_callees
from tflopt.rewrite import Effect
from tflopt.runtime.child import RunError, Timeout
from tflopt.runtime.litert import Kernels
from tflopt.verify import tolerance
from tflopt.verify.context import Context
from tflopt.verify.judging import Case, excess
from tflopt.verify.links import Link, as_new, has_values
from tflopt.verify.matching import is_stateful
from tflopt.verify.regional import RegionCheck
from tflopt.verify.runner import Values
from tflopt.verify.samples import Sample
from tflopt.verify.trace import foreign_ops

_SLACK = 4
_DEPTH = 16
"""How much further than one region a whole model may be off, before it is shaken."""

_JUMPS = (
    Kind.ARG_MAX, Kind.ARG_MIN, Kind.TOPK_V2, Kind.FLOOR, Kind.CEIL, Kind.ROUND, Kind.SIGN,
    Kind.FLOOR_DIV, Kind.FLOOR_MOD, Kind.ATAN2, Kind.CUSTOM,
)  # fmt: skip


class OutputCheck:
    def __init__(
        self, context: Context, regions: RegionCheck, sources: tuple[Path | Model, Path | Model]
    ) -> None:
        self._context, self._regions, self._sources = context, regions, sources
        self._pair = pair = regions.matching.pair
        self.links = [link for link in pair.outputs if has_values(link.new)]
        self.telling: set[Link] = set()
        self.are_close = True
        """Whether every output so far was within the limit of a single region."""
        self.has_run = False

    def run_original(self, sample: Sample) -> dict[Kernels, list[Values]]:
        """Raises the last `RunError` if no kernels run it."""
        context, graph = self._context, self._pair.old
        results: dict[Kernels, list[Values]] = {}
        for kernels in sample.kernels:
            number = context.before.graphs.index(graph)
            try:
                run = context.runner.whole(self._sources[0], graph, number, kernels, sample.calls)
            except RunError as error:
                failure = error
                if isinstance(error, Timeout) and not results:
                    context.runs_loops = False
                    break
            else:
                results[kernels] = [a | b for a, b in zip(sample.calls, run, strict=True)]
        if not results:
            raise failure
        self.has_run = True
        return results

    def check(self, sample: Sample, expected: dict[Kernels, list[Values]]) -> list[str]:
        """Returns what is wrong."""
        context, pair = self._context, self._pair
        fed = [as_new(pair.inputs, call) for call in sample.calls]
        number, blame = context.after.graphs.index(pair.new), context.history.everything
        ops, problems = self._changed_ops(), []
        base = tolerance.precision_of(ops, blame.effect) if ops else tolerance.MOVED
        for kernels, wanted in expected.items():
            try:
                got = context.runner.whole(self._sources[1], pair.new, number, kernels, fed)
            except RunError as error:
                if foreign := foreign_ops(pair.new.ops, runs_custom=True):
                    context.verdict.note(f"outputs not compared: {next(iter(foreign.values()))}")
                    return []
                message = f"the result fails on {kernels}: {error.brief}{blame.advice()}"
                raise ModelsDifferError(message) from error
            others = [calls for calls in expected.values() if calls is not wanted]
            case = Case(self.links, wanted, got, kernels, base, others, _SLACK)
            if kernels is next(iter(expected)):
                context.verdict.record_output_changes(case.changes())
            found = self._judge(case, ops)
            problems += [f"output '{k.old.name}' {why}{blame.advice()}" for k, why in found.items()]
        return problems

    def _judge(self, case: Case, ops: list[Op]) -> dict[Link, str]:
        pair = self._pair
        self.are_close &= all(case.error(link).within(case.limit(link)) for link in self.links)
        outputs = [(link, call[link.old]) for link in self.links for call in case.wanted]
        self.telling.update(link for link, v in outputs if tolerance.is_telling(v, link.old))
        is_lossy = self._context.history.everything.effect is Effect.LOSSY
        has_nan = tolerance.has_nan(values for _, values in outputs)
        if has_nan or _is_random(pair.old.ops):
            return case.misshapen()
        if is_lossy:
            return case.broken()
        misshapen = case.misshapen()
        # The regions have been compared, and past a jump the smallest rounding changes everything.
        chaotic = _past_jumps(pair.old) if ops else ()
        case.links = [link for link in self.links if link.old not in chaotic]
        relative, steps, noise = max(case.precision, tolerance.EXACT)
        case.precision = tolerance.Precision(relative * _DEPTH, steps, noise * _DEPTH)
        return misshapen | excess(case, self._context, ops, set(pair.old.inputs))

    def _changed_ops(self) -> list[Op]:
        check = self._regions
        ops = [op for region in check.regions for op in region.old_ops + region.new_ops]
        return ops + [op for op, _ in check.callees]


def _past_jumps(graph: Graph) -> set[Tensor]:
    """State carries a choice back to the start of the next call."""
    if any(map(is_stateful, graph.ops)) and _has_jumps(graph.ops):
        return set(graph.tensors)
    past: set[Tensor] = set()
    for op in graph.ops:
        if not past.isdisjoint(op.inputs) or _has_jumps([op]):
            past.update(op.outputs)
    return past


def _has_jumps(ops: list[Op]) -> bool:
    """Whether an operator makes a choice from real values."""
    return any(
        any(tolerance.is_real(t) and not t.is_constant for t in op.operands)
        and (op.kind in _JUMPS or not all(map(tolerance.is_real, op.outputs)))
        for op in with_callees(ops)
        if op.kind not in (Kind.SHAPE, Kind.RANK) and not any(op.subgraphs)
    )


def _is_random(ops: list[Op]) -> bool:
    kinds = (Kind.MULTINOMIAL, Kind.RANDOM_STANDARD_NORMAL, Kind.RANDOM_UNIFORM)
    return any(op.kind in kinds for op in with_callees(ops))
