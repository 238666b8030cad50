"""Values of our own for regions whose real inputs have died or saturated."""

from collections.abc import Container, Iterable

import numpy as np

from tflopt.ir import DType, Kind, Tensor
from tflopt.ops.kinds import RESHAPES
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.matching import is_stateful
from tflopt.verify.regions import Region
from tflopt.verify.runner import Values
from tflopt.verify.samples import Style, seeded
from tflopt.verify.tolerance import is_real


def independent_groups(regions: Iterable[Region]) -> list[list[Region]]:
    """No region reads what another of its group makes, since that would be dead again."""
    groups: list[tuple[list[Region], set[Tensor], set[Tensor]]] = []
    for region in regions:
        made = _made([region])
        read = set(region.traced) - made
        group = next((g for g in groups if g[1].isdisjoint(read) and g[2].isdisjoint(made)), None)
        if group is None:
            groups.append(group := ([], set(), set()))
        group[0].append(region)
        group[1].update(made)
        group[2].update(read)
    return [members for members, _, _ in groups]


def reseeded(
    regions: list[Region], calls: list[Values], style: Style
) -> tuple[Excerpt, list[Values]]:
    """The original's side of the regions, and new values for it. Indices keep their real ones."""
    traced = dict.fromkeys(tensor for region in regions for tensor in region.traced)
    made = _made(regions).union(tensor for tensor in traced if _is_view(tensor, traced))
    given = [{t: call[t] for t in traced if t not in made} for call in calls]
    rng = np.random.default_rng(0)
    for call in given:
        for tensor in [t for t in call if is_real(t) or t.dtype is DType.BOOL]:
            call[tensor] = seeded(tensor, call[tensor].shape, style, rng)
    state = [op for region in regions for op in region.old_ops if is_stateful(op)]
    return Excerpt((tensor for tensor in traced if tensor in made), given[0], state), given


def _made(regions: list[Region]) -> set[Tensor]:
    return {tensor for region in regions for op in region.old_ops for tensor in op.outputs}


def _is_view(tensor: Tensor, others: Container[Tensor]) -> bool:
    """The two sides may read the same values in different layouts, and must be given the same."""
    while move := tensor.made_by(Kind.TRANSPOSE, *RESHAPES):
        if (tensor := move.input) in others:
            return True
    return False
