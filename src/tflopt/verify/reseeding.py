"""Values of our own for the inside of a graph, where noise at its inputs leaves little."""

from collections.abc import Iterable, Iterator

import numpy as np

from tflopt.ir import DType, Graph, Kind, Op, Tensor
from tflopt.ops import spec_of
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


def layers_outside(regions: list[Region], graph: Graph) -> list[Op]:
    """A layer can give any value within its activation, so its result may be made up."""
    inside = {op for region in regions for op in region.old_ops}
    return [op for op in graph.ops if op not in inside and _is_layer(op)]


def reads_freely(region: Region) -> bool:
    """Whether it is still right if a layer's result does not follow from that layer's input.

    It is not if one side reads the result and the other the input, as after merging twin layers.
    """
    old = {_unmoved(tensor) for tensor in region.old_reads}
    new = {_unmoved(link.old) for link in region.reads.values()}
    return old == new and (len(old) == 1 or not any(map(_is_layer, region.old_ops)))


def reseeded(
    regions: list[Region], calls: list[Values], style: Style
) -> tuple[Excerpt, list[Values]]:
    """The original's side of the regions, and new values for it. Indices keep their real ones."""
    traced = dict.fromkeys(tensor for region in regions for tensor in region.traced)
    # The two sides may read one tensor in different layouts, and must get the same values.
    made = _made(regions).union(t for t in traced if not traced.keys().isdisjoint(_before_moves(t)))
    given = [{t: call[t] for t in traced if t not in made} for call in calls]
    rng = np.random.default_rng(0)
    for call in given:
        for tensor in [t for t in call if is_real(t) or t.dtype is DType.BOOL]:
            call[tensor] = seeded(tensor, call[tensor].shape, style, rng)
    state = [op for region in regions for op in region.old_ops if is_stateful(op)]
    return Excerpt((tensor for tensor in traced if tensor in made), given[0], state), given


def _made(regions: list[Region]) -> set[Tensor]:
    return {tensor for region in regions for op in region.old_ops for tensor in op.outputs}


def _is_layer(op: Op) -> bool:
    return bool(spec_of(op).weights) and op.is_plain and is_real(op.output)


def _before_moves(tensor: Tensor) -> Iterator[Tensor]:
    """The same values in earlier layouts, the nearest first."""
    while move := tensor.made_by(Kind.TRANSPOSE, *RESHAPES):
        yield (tensor := move.input)


def _unmoved(tensor: Tensor) -> Tensor:
    return [tensor, *_before_moves(tensor)][-1]
