"""Decides whether rounding explains the difference between two sets of results."""

from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tflopt.ir import Array, Op, Tensor
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify import tolerance
from tflopt.verify.context import Context
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.links import Link
from tflopt.verify.matching import is_stateful
from tflopt.verify.runner import Values
from tflopt.verify.shaking import SHAKES, shake
from tflopt.verify.tolerance import INFINITE, Error, Precision
from tflopt.verify.verdict import Change


@dataclass
class Case:
    """Results of both models, for each call."""

    links: Sequence[Link]
    wanted: list[Values]
    """The original's results, and the values from which it made them."""
    got: list[Values]
    kernels: Kernels
    precision: Precision
    also_right: Sequence[list[Values]] = ()
    """The original's results on other kernels."""
    slack: float = 1
    """A factor on what shaking shows."""
    steady: Container[Op] = ()
    """Dynamic-range layers whose input is rounded alike on both sides."""
    drowned: set[Link] = field(default_factory=set)
    """Results that rounding moves too far for a fault to show."""

    def expected(self, link: Link, calls: list[Values] | None = None) -> Array | None:
        try:
            return _joined([link.in_units(link.to_new(c[link.old])) for c in calls or self.wanted])
        except (ValueError, LookupError):
            return None

    def error(self, link: Link, calls: list[Values] | None = None) -> Error:
        want = self.expected(link, calls)
        if want is None or link in self.misshapen([link]):
            return INFINITE
        return tolerance.measure(want, self._result(link), link.coarser)

    def limit(self, link: Link) -> Error:
        return tolerance.limit_for(link.coarser, self.precision)

    def misshapen(self, links: Sequence[Link] | None = None) -> dict[Link, str]:
        problems = {}
        for link in self.links if links is None else links:
            for want, got in zip(self.wanted, self.got, strict=True):
                expected, shape = self.expected(link, [want]), got[link.new].shape
                if expected is None or expected.shape != shape:
                    problems[link] = (
                        f"had shape {list(want[link.old].shape)}, and has {list(shape)}"
                    )
        return problems

    def broken(self) -> dict[Link, str]:
        """What not even a lossy pass may do."""
        problems = self.misshapen()
        for link in self.links:
            want = None if link in problems else self.expected(link)
            if want is None or want.dtype.kind != "f":
                continue
            if lost := np.count_nonzero(np.isfinite(want) & ~np.isfinite(self._result(link))):
                problems[link] = f"is no longer finite in {lost} of {want.size} places"
        return problems

    def changes(self) -> Iterator[Change]:
        for link in self.links:
            if (want := self.expected(link)) is not None and not self.misshapen([link]):
                share = tolerance.share_of_largest(want, self._result(link), link.coarser)
                yield Change(link.old.name, share)

    def _result(self, link: Link) -> Array:
        return _joined([link.in_units(call[link.new]) for call in self.got])


def excess(
    case: Case, context: Context, ops: Collection[Op], given: Container[Tensor]
) -> dict[Link, str]:
    """What is wrong with each result that is. The original made them with `ops` from `given`."""
    problems, ops = case.misshapen(), set(ops)
    errors = {link: case.error(link) for link in case.links if link not in problems}
    limits = {link: case.limit(link) for link in errors}
    doubtful = [
        link
        for link, limit in limits.items()
        if not errors[link].within(limit)
        if not any(case.error(link, other).within(limit) for other in case.also_right)
    ]
    responses = dict.fromkeys(doubtful, Error())
    for seed in range(SHAKES if case.precision.noise else 0):
        if not doubtful:
            break
        for link, response in _responses(case, context, doubtful, ops, given, seed):
            responses[link] = responses[link].widest(response)
            want = case.expected(link)
            assert want is not None
            widest = Error(*(case.slack * value for value in responses[link]))
            limits[link] = tolerance.widened(case.limit(link), widest, want.size)
            if tolerance.is_drowned(responses[link], want, link.coarser):
                case.drowned.add(link)
        doubtful = [link for link in doubtful if not errors[link].within(limits[link])]
    for link in doubtful:
        how = tolerance.describe_error(errors[link], limits[link], link.coarser)
        problems[link] = f"differs on {case.kernels}: {how}"
    return problems


def _responses(
    case: Case,
    context: Context,
    links: list[Link],
    ops: Collection[Op],
    given: Container[Tensor],
    seed: int,
) -> Iterator[tuple[Link, Error]]:
    """How far one shake of the original moves each result."""
    links = [k for k in links if k.old.producer and (k.old.producer in ops or k.old not in given)]
    graph = links[0].old.graph if links else None
    state = filter(is_stateful, graph.ops) if graph and len(case.wanted) > 1 else ()
    excerpt = Excerpt([link.old for link in links], given)
    if any(map(is_stateful, excerpt.sources)):
        excerpt = Excerpt(excerpt.outputs, given, state)
    shaken = shake(excerpt, ops, case.precision.noise, seed, case.steady)
    try:
        calls = context.runner.part(shaken, context.before.format, case.kernels, case.wanted)
    except RunError:
        return
    for link in links:
        want, moved = case.expected(link), case.expected(link, calls)
        if want is not None and moved is not None:
            yield link, tolerance.measure(want, moved, link.coarser)


def _joined(arrays: list[Array]) -> Array:
    return arrays[0] if len(arrays) == 1 else np.concatenate([a.reshape(-1) for a in arrays])
