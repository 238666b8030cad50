"""Writes a region again in its new layout."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from tflopt.ir import Op, Tensor
from tflopt.ir.views import View
from tflopt.passes.layout.regions import Region, touched_values
from tflopt.passes.layout.values import Value, Values
from tflopt.passes.movement.moves import safe_rank, transposed_rank
from tflopt.rewrite import Builder, Refusal


def rebuild_region(b: Builder, region: Region, values: Values) -> Mapping[Tensor, Tensor]:
    """A new tensor for each one that the region makes and something outside it reads."""
    touched = touched_values(region, values)
    rank = max(safe_rank(b), *(transposed_rank(value.moves) for value in touched))
    held: dict[Value, dict[View, Tensor]] = {
        value: {
            value.views[t]: t
            for t in (*_still_read(value, region), value.root)
            if t not in value.late
        }
        for value in touched
        if value.root.producer not in region
    }
    constants: dict[tuple[Tensor, View], Tensor] = {}

    for op in _in_order(region, values):
        flexible, way, demands = region[op]
        b.position = op.position
        data = []
        for slot, tensor in enumerate(flexible.tensors[: len(flexible.data)]):
            if view := demands.get((tensor, slot)):
                data.append(_fetch(b, held[values.of(tensor)], view, rank))
                continue
            if (key := (tensor, way.views[slot])) not in constants:
                constants[key] = b.view(*key, rank)
            data.append(constants[key])
        for slot, new in enumerate(flexible.rebuild(b, way, data), len(data)):
            old = flexible.tensors[slot]
            held[values.of(old)] = {demands[old, slot]: new}

    pairs = {}
    for value in touched:
        for old in _still_read(value, region):
            is_detour = old is not value.root and value.views[old] == value.views[value.root]
            if old.producer and (
                value.root.producer in region or (is_detour and not old.is_output)
            ):
                b.position = old.producer.position
                pairs[old] = _fetch(b, held[value], value.views[old], rank)
    return pairs


def _still_read(value: Value, region: Region) -> list[Tensor]:
    return [
        tensor
        for op, tensor, is_read in value.uses
        if is_read and (op is None or op not in region or None in region[op].demands_of(tensor))
    ]


def _in_order(region: Region, values: Values) -> list[Op]:
    sorter: TopologicalSorter[Op] = TopologicalSorter()
    for op, move in region.items():
        makers = (values.of(tensor).root.producer for tensor, _ in move.demands)
        sorter.add(op, *(maker for maker in makers if maker in region and maker is not op))
    return list(sorter.static_order())


def _fetch(b: Builder, held: dict[View, Tensor], wanted: View, rank: int) -> Tensor:
    """A value in one more layout, made from the nearest that it already has."""
    if wanted in held:
        return held[wanted]
    for view in sorted(held, key=lambda view: (view.order != wanted.order, not view.keeps_order)):
        try:
            held[wanted] = b.view(held[view], view.to(wanted), rank)
        except Refusal:
            continue
        return held[wanted]
    raise Refusal("no TRANSPOSE gives the layout")
