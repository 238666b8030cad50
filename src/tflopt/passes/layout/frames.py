"""Carries a new layout of one tensor over to the rest of an operator's tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from tflopt.errors import Refusal
from tflopt.ir import Shape, dims
from tflopt.ir.views import Groups, Piece, View, pieces_of, regroup
from tflopt.ops.axes import FREE, Role


@dataclass(frozen=True)
class Column:
    """One axis of an operator."""

    role: Role
    sizes: Shape
    """In each of the operator's tensors; 1 in those that lack the axis."""

    @cached_property
    def is_idle(self) -> bool:
        return self.role == FREE and set(self.sizes) == {1}

    @cached_property
    def family(self) -> tuple[Role, bytes] | None:
        """Axes of one family may be split and merged at will."""
        if not self.role.divisible or len(set(self.sizes) - {1}) > 1:
            return None
        return self.role, bytes(size == 1 for size in self.sizes)


class Arrangement(NamedTuple):
    """Another way to run an operator."""

    roles: tuple[Role, ...]
    views: tuple[View, ...]
    """What becomes of each tensor."""


@dataclass(frozen=True, eq=False)
class Frame:
    """An operator's axes, across its data and then its results.

    `of` gives like operators one frame, so a join of thousands of tensors is worked out once.
    """

    columns: tuple[Column, ...]
    shapes: tuple[Shape, ...]
    operand_count: int

    @classmethod
    def of(cls, roles: Sequence[Role], data: Sequence[Shape], results: Sequence[Shape]) -> Frame:
        return _frame(tuple(roles), (*data, *results), len(data))

    def has(self, slot: int, role: Role) -> bool:
        return role.in_operands if slot < self.operand_count else role.in_results

    @cached_property
    def merged(self) -> list[Column]:
        """The fewest axes that say the same."""
        columns = []
        busy = (column for column in self.columns if not column.is_idle)
        for family, group in groupby(busy, lambda column: column.family):
            run = list(group)
            sizes = map(dims.element_count, zip(*(column.sizes for column in run), strict=True))
            columns += [Column(run[0].role, tuple(sizes))] if family else run
        return columns

    def flattened(self, max_rank: int) -> Arrangement:
        """With the fewest axes, after a batch of 1 where there is room for it."""
        columns = self.merged
        groups = [[piece] for piece in pieces_of(column.sizes[0] for column in columns)]
        return _arranged(self, columns, [[]] * (len(groups) < max_rank) + groups, 0)

    def following(self, slot: int, view: View) -> Arrangement | None:
        """In which one tensor is held as `view`, if there is such a way."""
        return _following(self, slot, view)


@lru_cache(maxsize=4096)
def _frame(roles: tuple[Role, ...], shapes: tuple[Shape, ...], operand_count: int) -> Frame:
    frame = Frame((), shapes, operand_count)
    rows = []
    for slot, shape in enumerate(shapes):
        sizes = list(shape)
        rows.append([sizes.pop() if sizes and frame.has(slot, r) else 1 for r in roles[::-1]])
        if sizes or 0 in shape:
            raise Refusal("a tensor is empty, or has too many axes")
    columns = map(Column, roles[::-1], zip(*rows, strict=True))
    return replace(frame, columns=tuple(columns)[::-1])


@lru_cache(maxsize=4096)
def _following(frame: Frame, slot: int, view: View) -> Arrangement | None:
    for columns in (frame.columns, frame.merged):
        try:
            pieces = view.reorder(pieces_of(column.sizes[slot] for column in columns))
            groups = regroup(pieces, view.shape)
            _place_unit_axes(frame, columns, groups, slot)
            return _arranged(frame, columns, groups, slot)
        except Refusal:
            continue
    return None


def _place_unit_axes(
    frame: Frame, columns: Sequence[Column], groups: list[list[Piece]], slot: int
) -> None:
    """A view does not say where the axes go that its tensor lacks, or has at size 1."""
    present = [at for at, column in enumerate(columns) if frame.has(slot, column.role)]
    present = present[max(len(present) - len(frame.shapes[slot]), 0) :]
    units = [at for at in present if columns[at].sizes[slot] == 1]
    vacant = [at for at, group in enumerate(groups) if not group]
    if len(units) == len(vacant):
        for unit, at in zip(units, vacant, strict=True):
            groups[at].append(Piece((unit,), 1))
    else:
        for unit in (at for at in units if not columns[at].is_idle):
            fitting = [at for at in vacant if not groups[at] and _is_between(groups, at, unit)]
            if not fitting:
                raise Refusal("an axis of size 1 has no place")
            groups[fitting[0]].append(Piece((unit,), 1))
    for absent in (at for at in range(len(columns)) if at not in present):
        places = [at for at in range(len(groups) + 1) if _is_between(groups, at, absent)]
        place = min(places, key=lambda at: abs(at - absent), default=absent)
        groups.insert(place, [Piece((absent,), 1)])


def _is_between(groups: Groups, at: int, column: int) -> bool:
    """Whether a column at this place has the same columns before it as it had."""
    return all((p.place[0] < column) == (n < at) for n, group in enumerate(groups) for p in group)


def _arranged(frame: Frame, columns: Sequence[Column], groups: Groups, known: int) -> Arrangement:
    """`groups` has the sizes of the tensor in the slot `known`."""
    roles = []
    for group in groups:
        families = {columns[piece.place[0]].family for piece in group}
        is_recut = len(group) > 1 or any(len(piece.place) > 1 for piece in group)
        if is_recut and (len(families) > 1 or None in families):
            raise Refusal("the operator tells these axes apart")
        roles.append(columns[group[0].place[0]].role if group else FREE)

    def resized(piece: Piece, slot: int) -> Piece:
        sizes = columns[piece.place[0]].sizes
        return piece if sizes[slot] == sizes[known] else Piece(piece.place, sizes[slot])

    views = []
    for slot, shape in enumerate(frame.shapes):
        own = [group for group, role in zip(groups, roles, strict=True) if frame.has(slot, role)]
        view = View.of([[resized(piece, slot) for piece in group] for group in own])
        if len(shape) < sum(frame.has(slot, column.role) for column in frame.columns):
            while len(view.shape) > len(shape) and view.shape[0] == 1:  # Broadcasting adds these.
                view = view._replace(shape=view.shape[1:])
        views.append(view)
    return Arrangement(tuple(roles), tuple(views))
