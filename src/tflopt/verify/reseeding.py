"""Values of our own for the inside of a graph, where noise at its inputs leaves little."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tflopt.ir import DType, Graph, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.ops.kinds import RESHAPES
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify.context import Context
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.matching import is_stateful
from tflopt.verify.regions import Region
from tflopt.verify.runner import Values
from tflopt.verify.samples import Sample, Style, seeded
from tflopt.verify.tolerance import is_real
from tflopt.verify.trace import Trace, Tracer

_LARGEST_OPERAND = 1e9
_EXPLOSIVE = (Kind.EXP, Kind.LOG, Kind.POW, Kind.REDUCE_PROD)
"""Around these, wide values leave float32's range, and the original is the one that is wrong."""

Round = tuple[list[Region], list[Values]]
"""Regions, and the values of all that the original's side of them reads and makes."""


class Reseeder(NamedTuple):
    """Starts from the real `trace` of a `sample`."""

    context: Context
    kernels: Kernels
    trace: Trace
    sample: Sample

    def wide(self, regions: list[Region], graph: Graph) -> Iterator[Round]:
        """The layers and the state before the regions give wide values, as they may in use.

        The operators in between run, so whatever they guarantee still holds.
        """
        context, sample = self.context, self.sample._replace(style=Style.WIDE)
        sources = set(filter(_gives_any_value, graph.ops)) if sample.is_widened else set()
        for group in _independent_groups(filter(_takes_any_values, regions)) if sources else ():
            made_up = sources.difference(op for region in group for op in region.old_ops)
            tracer = Tracer(
                context.runner, graph, context.before.format, self.trace.skipped, made_up
            )
            try:
                calls = tracer.trace(_traced(group), sample, self.kernels).calls
            except RunError:
                continue
            yield [region for region in group if self._is_plausible(region, calls[0])], calls

    def _is_plausible(self, region: Region, wide: Values) -> bool:
        real = self.trace.calls[0]
        has_shapes = all(t in wide and wide[t].shape == real[t].shape for t in region.traced)
        return has_shapes and stays_in_range(region, wide)

    def arbitrary(self, regions: list[Region]) -> Iterator[Round]:
        """Seeded values at the regions' own inputs, but for indices. They may never occur."""
        context, rng = self.context, np.random.default_rng(0)
        for group in _independent_groups(regions):
            traced = _traced(group)
            # The two sides may read one tensor in different layouts, and must get the same values.
            views = (t for t in traced if not traced.keys().isdisjoint(_before_moves(t)))
            made = set(views).union(*(region.old_results for region in group))
            given = [{t: call[t] for t in traced if t not in made} for call in self.trace.calls]
            for call in given:
                for tensor in [t for t in call if is_real(t) or t.dtype is DType.BOOL]:
                    call[tensor] = seeded(tensor, call[tensor].shape, self.sample.style, rng)
            state = [op for region in group for op in region.old_ops if is_stateful(op)]
            excerpt = Excerpt((tensor for tensor in traced if tensor in made), given[0], state)
            try:
                wanted = context.runner.part(excerpt, context.before.format, self.kernels, given)
            except RunError:
                continue
            yield group, [a | b for a, b in zip(given, wanted, strict=True)]


def stays_in_range(region: Region, wide: Values) -> bool:
    """Whether the original's side is far from overflowing on these values."""
    if any(op.kind in _EXPLOSIVE and op.output.dtype.is_float for op in region.old_ops):
        return False
    floats = (wide[tensor] for tensor in region.old_reads if tensor.dtype.is_float)
    return all(float(np.abs(values).max(initial=0)) < _LARGEST_OPERAND for values in floats)


def _independent_groups(regions: Iterable[Region]) -> list[list[Region]]:
    """No region reads what another of its group makes, since that would not be made up."""
    groups: list[tuple[list[Region], set[Tensor], set[Tensor]]] = []
    for region in regions:
        made = region.old_results
        read = set(region.traced) - made
        group = next((g for g in groups if g[1].isdisjoint(read) and g[2].isdisjoint(made)), None)
        if group is None:
            groups.append(group := ([], set(), set()))
        group[0].append(region)
        group[1].update(made)
        group[2].update(read)
    return [members for members, _, _ in groups]


def _takes_any_values(region: Region) -> bool:
    """Whether it is still right if a layer's result does not follow from that layer's input.

    It is not if a layer went because another gives the same. Then only one side reads that other
    result, or both read it beside its input.
    """
    old = {_unmoved(tensor) for tensor in region.old_reads}
    new = {_unmoved(link.old) for link in region.reads.values()}
    lost_layers = sum(map(_is_layer, region.old_ops)) - sum(map(_is_layer, region.new_ops))
    return old == new and (len(old) == 1 or lost_layers <= 0)


def _traced(regions: list[Region]) -> dict[Tensor, None]:
    return dict.fromkeys(tensor for region in regions for tensor in region.traced)


def _gives_any_value(op: Op) -> bool:
    return _is_layer(op) or (op.kind is Kind.READ_VARIABLE and is_real(op.output))


def _is_layer(op: Op) -> bool:
    return bool(spec_of(op).weights) and op.is_plain and is_real(op.output)


def _before_moves(tensor: Tensor) -> Iterator[Tensor]:
    """The same values in earlier layouts, the nearest first."""
    while move := tensor.made_by(Kind.TRANSPOSE, *RESHAPES):
        yield (tensor := move.input)


def _unmoved(tensor: Tensor) -> Tensor:
    return [tensor, *_before_moves(tensor)][-1]
