"""Chooses the inputs on which one entry point is compared."""

import re
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from itertools import product
from pathlib import Path

from tflopt.errors import InputError, ModelsDifferError
from tflopt.ir import Array, Model, Tensor, dims
from tflopt.runtime.child import RunError, Timeout
from tflopt.runtime.litert import Kernels
from tflopt.verify.context import Context
from tflopt.verify.interface import GraphPair
from tflopt.verify.matching import Matching
from tflopt.verify.outputs import OutputCheck
from tflopt.verify.regional import RegionCheck
from tflopt.verify.runner import OutOfTime
from tflopt.verify.samples import SIZES, Sample, Sizes, Style, integer_range, seeded_sample
from tflopt.verify.trace import foreign_ops
from tflopt.verify.user_data import given_samples

_LACKING = re.compile("custom op|Select TensorFlow op")


class Entry:
    """The main graph, or that of a signature."""

    def __init__(
        self, context: Context, matching: Matching, sources: tuple[Path | Model, Path | Model]
    ) -> None:
        self._context, self._pair = context, matching.pair
        self.regions = context.check_of(matching, RegionCheck)
        self.outputs = OutputCheck(context, self.regions, sources)
        self.problems: list[str] = []
        self._failure = RunError()
        self._kernels = tuple(Kernels)
        """Only the first sample runs on both. The others are about sizes and values."""

    def check(self, given: Mapping[Tensor, Array]) -> None:
        try:
            own = list(given_samples(self._pair, given))
            for sample in own:
                if not self._compare(sample):
                    self._refuse_if_data_is_at_fault(given)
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

    def _refuse_if_data_is_at_fault(self, given: Container[Tensor]) -> None:
        """The user must not be told that a model was verified on data that never ran."""
        if self._is_hopeless() or not (self.outputs.has_run or self._runs_on_seeded_inputs()):
            return
        seeded = ", ".join(f"'{t.name}'" for t in self._pair.old.inputs if t not in given)
        advice = f"; give {seeded} too, if seeded values do not fit" if seeded else ""
        raise InputError(
            f"--inputs: the original fails on this data: {self._failure.brief}{advice}"
        )

    def _runs_on_seeded_inputs(self) -> bool:
        for style, size in product(self._first_styles(), _distinct_sizes(self._pair)):
            with suppress(RunError):
                return bool(self.outputs.run_original(seeded_sample(self._pair, size, style)))
        return False

    def _first_styles(self) -> tuple[Style, ...]:
        """An integer may be an index or a divisor, on which the original fails."""
        has_indices = any(t.dtype.is_integer and not t.quant for t in self._pair.old.inputs)
        return (Style.SIGNED, Style.UNIT, Style.SMALL) if has_indices else (Style.SIGNED,)

    def _check_seeded(self) -> None:
        """At two sizes if there are dynamic axes; then in other styles, while results are weak."""
        sizes = list(_distinct_sizes(self._pair))
        worked: list[Sizes] = []
        for style in self._first_styles():
            for size in sizes:
                if len(worked) < 2 and not self._is_hopeless():
                    worked += [size] * self._compare(self._sample(size, style, not worked))
            if worked:
                break
        for size in () if worked else sizes[:2]:
            self._compare_regions(self._sample(size, Style.SIGNED, size == sizes[0]))
        if self._has_wider_integers():
            size = (worked or sizes)[0]
            self._compare_regions(seeded_sample(self._pair, size, Style.WIDE, only_integers=True))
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

    def _sample(self, sizes: Sizes, style: Style, is_first: bool) -> Sample:
        """An image's placeholder size is one pixel, too few for wide values to reach a clamp."""
        grows = any(not dims.is_static(tensor.shape[1:]) for tensor in self._pair.new.inputs)
        return seeded_sample(self._pair, sizes, style)._replace(is_widened=is_first or grows)

    def _has_wider_integers(self) -> bool:
        integers = (t for t in self._pair.new.inputs if t.dtype.is_integer and not t.quant)
        return any(integer_range(t, Style.WIDE) != integer_range(t, Style.SIGNED) for t in integers)

    def _reason(self) -> str:
        foreign = foreign_ops(self._pair.old.ops, not self._is_hopeless())
        is_lacking = foreign and not isinstance(self._failure, Timeout)
        return next(iter(foreign.values())) if is_lacking else self._failure.brief

    def _is_hopeless(self) -> bool:
        """Whether the original failed for a reason that other inputs will not change."""
        return isinstance(self._failure, Timeout) or bool(_LACKING.search(str(self._failure)))

    def _compare(self, sample: Sample, only_unproven: bool = False) -> bool:
        """Whether the original ran."""
        sample = sample._replace(kernels=self._kernels)
        try:
            expected = self.outputs.run_original(sample)
        except RunError as error:
            self._failure = error
            return False
        self._context.runs_custom = True
        self._compare_regions(sample, only_unproven)
        self.problems += self.outputs.check(sample, expected)
        self._kernels = tuple(expected)[:1]
        return True

    def _compare_regions(self, sample: Sample, only_unproven: bool = False) -> None:
        context = self._context
        context.visited.clear()
        self.regions.check(sample._replace(kernels=self._kernels), only_unproven)
        if context.session and context.faults:
            raise ModelsDifferError(next(iter(context.faults.values())).message)


def _distinct_sizes(pair: GraphPair) -> Iterator[Sizes]:
    shapes: dict[object, Sizes] = {}
    for sizes in SIZES:
        shapes.setdefault(tuple(sizes.shape_of(tensor) for tensor in pair.new.inputs), sizes)
    yield from shapes.values()
