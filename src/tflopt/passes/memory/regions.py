"""Estimates which runs of operators are worth computing in stripes, and in how many."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, Kind, Op, Tensor, dims
from tflopt.ops.windows import windows_of
from tflopt.ops.work import multiply_accumulates, work
from tflopt.passes.memory.packing import Packing
from tflopt.passes.memory.rows import HEIGHT, LAYERS, Rows, implicit_pads, rows_read
from tflopt.targets.micro import MOST_PARTS
from tflopt.targets.micro_kernels import (
    OPERATOR_RECORD,
    overwritable,
    persistent_bytes,
    scratch_sizes,
)

MOST_EXTRA_MACS = 0.15

LONGEST_REGION = 64
_MOST_COVERED = 256
_GOAL_STEP = 0.98
_OPERATOR_WORK = 500
"""What calling a kernel costs, in multiply-accumulates."""

# All the ways to cut are worked out at once: 2 stripes, then 3, and so on.
_COUNTS = np.arange(2, MOST_PARTS + 1)
_COUNT = np.repeat(_COUNTS, _COUNTS)
_NUMBER = np.concatenate([np.arange(count) for count in _COUNTS])
_FIRSTS = np.flatnonzero(_NUMBER == 0)


class Region(NamedTuple):
    """The operators from `start` up to `stop`, in some stripes, and what that adds."""

    start: int
    stop: int
    stripes: int
    peak: int
    macs: int
    work: int
    persistent: int


class Choice(NamedTuple):
    peak: int
    regions: tuple[Region, ...] = ()

    def added(self, what: str) -> int:
        return sum(getattr(region, what) for region in self.regions)


def even_rows(tensor: Tensor, number: Array, count: Array) -> Rows:
    height = dims.fixed(tensor.shape[HEIGHT])
    return Rows(HEIGHT, height * number // count, height * (number + 1) // count)


class Survey:
    """Of the main graph in one order."""

    def __init__(self, packing: Packing) -> None:
        timeline, self.order = packing.demand.timeline, packing.demand.order
        self._during = [timeline.during(op, packing.totals) for op in self.order]
        spans = timeline.tensors.items()
        kept = timeline.total((t.nbytes, first, last - 1) for t, (first, last) in spans)
        self._between = [kept[timeline.ops[op][0] - 1] for op in self.order]
        self._between.append(sum(tensor.nbytes for tensor in packing.demand.model.main.outputs))
        self._last_read = {t: number for number, op in enumerate(self.order) for t in op.inputs}
        self._most_macs = MOST_EXTRA_MACS * sum(map(multiply_accumulates, self.order))
        exposed = set(packing.demand.model.main.exposed)  # The engine keeps their readers.
        self._cuttable = [_is_cuttable(op) and exposed.isdisjoint(op.inputs) for op in self.order]
        fixed = (size for size, cut in zip(self._during, self._cuttable, strict=True) if not cut)
        crowd = nlargest(_MOST_COVERED, self._during)[_MOST_COVERED - 1 :]
        self._floor = max(*fixed, *crowd, self._between[0], self._between[-1])

    def leaves(self, tensor: Tensor, stop: int) -> bool:
        """Whether a result is needed whole after a region that ends at `stop`."""
        return tensor.is_output or self._last_read.get(tensor, 0) >= stop

    def choices(self) -> list[Choice]:
        """The cheapest way to each of ever lower peaks, starting with no stripes."""
        ending = [list(self._ending_at(stop)) for stop in range(1, len(self.order) + 1)]
        found = [Choice(max(self._during, default=0))]
        while choice := self._cheapest(ending, int(found[-1].peak * _GOAL_STEP) - 1):
            found.append(choice)
        return [choice for choice in found if choice.added("macs") <= self._most_macs]

    def _cheapest(self, ending: Sequence[Sequence[Region]], goal: int) -> Choice | None:
        """A shortest path along the operators, each of which runs whole or in a region."""
        if not ending or goal < self._floor:
            return None
        best = {0: (0, Choice(0))}
        for number, regions in enumerate(ending):
            whole = Region(number, number + 1, 1, self._during[number], 0, 0, 0)
            usable = (r for r in (whole, *regions) if r.peak <= goal and r.start in best)
            if last := min(usable, key=lambda r: best[r.start][0] + r.work, default=None):
                spent, (peak, before) = best[last.start]
                taken = before if last is whole else (*before, last)
                best[last.stop] = spent + last.work, Choice(max(peak, last.peak), taken)
        return best[len(ending)][1] if len(ending) in best else None

    def _is_waist(self, cut: int) -> bool:
        """Whether a region may start or stop before this operator."""
        if not (0 < cut < len(self.order) and all(self._cuttable[cut - 1 : cut + 1])):
            return True
        before, here, after = self._between[cut - 1 : cut + 2]
        return here <= min(before, after) or 2 * here <= before

    def _ending_at(self, stop: int) -> Iterator[Region]:
        """Grows a region backwards, because later operators decide which rows are needed."""
        starts = range(stop - 1, max(stop - LONGEST_REGION, 0) - 1, -1)
        if max(self._during[start] for start in starts) <= self._floor or not self._is_waist(stop):
            return
        tally, whole_peak = _Tally(), 0
        with suppress(Refusal):
            for start in starts:
                op = self.order[start]
                if not self._cuttable[start]:
                    return
                tally.prepend(op, self.leaves(op.output, stop))
                whole_peak = max(whole_peak, self._during[start])
                if whole_peak > self._floor and tally.has_layer and self._is_waist(start):
                    peaks = tally.peaks(self._between[start], self._between[stop])
                    sums = (np.add.reduceat(each, _FIRSTS) for each in (tally.macs, tally.work))
                    for count, peak, macs, spent in zip(
                        _COUNTS.tolist(), peaks, *sums, strict=True
                    ):
                        if peak < whole_peak and macs <= self._most_macs:
                            added = int(macs), max(int(spent), 1), tally.persistent * count
                            yield Region(start, stop, count, int(peak), *added)


def _is_cuttable(op: Op) -> bool:
    try:
        return bool(rows_read(op, Rows(HEIGHT, _NUMBER, _NUMBER + 1)))
    except Refusal:
        return False


class _Tally:
    """What a region needs in each stripe. It is given the operators from last to first."""

    def __init__(self) -> None:
        self.macs, self.work = np.zeros(len(_COUNT)), np.zeros(len(_COUNT))
        self.persistent = 0
        self.has_layer = False
        self._needed: dict[Tensor, Rows] = {}
        self._needed_whole: set[Tensor] = set()
        self._results: list[int] = []
        self._working = np.zeros(len(_COUNT))

    def prepend(self, op: Op, leaves: bool) -> None:
        result, needed = op.output, self._needed
        if leaves:
            self._need(result, even_rows(result, _NUMBER, _COUNT))
            self._results.append(result.nbytes)
            self.work += result.elements / _COUNT
        if result in self._needed_whole or result not in needed:
            raise Refusal("a result is needed whole")
        after, rows = self._bytes(), needed.pop(result)
        share, read = rows.share(result), rows_read(op, rows)
        is_in_place = any(t in read and t not in needed for t in overwritable(op))
        self._needed_whole.update(tensor for tensor in op.operands if tensor not in read)
        for tensor, wanted in read.items():
            self._need(tensor, wanted.within(tensor))
        during = before = self._bytes()
        if is_padded := implicit_pads(op):
            padded = read[op.input].share(op.input) * op.input.nbytes
            during = np.maximum(before, after) + padded * (1 + 2 / dims.fixed(op.input.shape[2]))
            self.work += read[op.input].share(op.input) * op.input.elements + _OPERATOR_WORK
        elif op.kind is Kind.TRANSPOSE_CONV:  # It spreads whole rows, and is then cropped.
            x = op.inputs[2]
            share, overhang = read[x].share(x), windows_of(op)[0].size - windows_of(op)[0].stride
            spread = share + overhang / dims.fixed(result.shape[HEIGHT])
            during = np.maximum(before + spread * sum(scratch_sizes(op)), after)
            during += spread * result.nbytes
        elif not is_in_place:
            during = before + share * result.nbytes
        self._working = np.maximum(self._working, during)
        self.macs += (share - 1 / _COUNT) * multiply_accumulates(op)
        self.work += (share - 1 / _COUNT) * work(op) + _OPERATOR_WORK
        self.persistent += persistent_bytes(op) + is_padded * OPERATOR_RECORD
        self.has_layer |= op.kind in LAYERS

    def peaks(self, before: int, after: int) -> Array:
        """For each number of stripes, given the bytes that are held before and after the region."""
        results = sum(self._results)
        finished = results * _NUMBER / _COUNT
        sliced = before + finished + self._bytes()
        # The inputs go once the last stripe has its slices.
        working = (
            np.where(_NUMBER == _COUNT - 1, after - results, before) + finished + self._working
        )
        peaks = np.maximum.reduceat(np.maximum(sliced, working), _FIRSTS)
        return np.asarray(np.maximum(peaks, after + max(self._results)))

    def _need(self, tensor: Tensor, rows: Rows) -> None:
        self._working[rows.stop <= rows.start] = np.inf  # No kernel takes an empty stripe.
        self._needed[tensor] = rows.joined(self._needed.get(tensor, rows))

    def _bytes(self) -> Array:
        sizes = (rows.share(tensor) * tensor.nbytes for tensor, rows in self._needed.items())
        return sum(sizes, np.zeros(len(_COUNT)))
