"""What operators do along each axis, so that they can be written again for other axes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Kind, Op, Shape, dims
from tflopt.ops.kinds import ELEMENTWISE, SLICES
from tflopt.ops.operands import axis_option, reduced_axes, split_axis
from tflopt.ops.slices import index_of, is_whole
from tflopt.ops.table import kinds_where, spec_of


class Role(NamedTuple):
    action: Hashable = None
    """What is done along the axis. None: each position is treated alone, and all alike."""
    in_operands: bool = True
    in_results: bool = True
    divisible: bool = False
    """Whether the axis may be split, or merged with another that has the same role."""


FREE = Role(divisible=True)
_WORKED = Role(True)

Roles = Sequence[Role]
Spelling = tuple[Mapping[int, Any], Mapping[str, Any]]
"""The operands, by position, and the options that name axes."""


class Axes(NamedTuple):
    roles: Callable[[Op], Roles]
    """One for each axis that the data or the results have. Refuses if they are not known."""
    spell: Callable[[Op, Roles, Shape], Spelling]
    """For other roles and another shape of the data. Refuses what the operator cannot do."""
    data: tuple[int, ...] | None = (0,)
    """The operands that have these axes. None: all of them."""


def _marking(rank: int, axes: Sequence[int], role: Role = _WORKED) -> Roles:
    return [role if axis in axes else FREE for axis in range(rank)]


def _worked(roles: Roles) -> list[int]:
    return [axis for axis, role in enumerate(roles) if role.action is not None]


def _as_option(op: Op, roles: Roles, shape: Shape) -> Spelling:
    return {}, {"axis": _worked(roles)[0]}


def _as_operand(index: int) -> Callable[[Op, Roles, Shape], Spelling]:
    def spell(op: Op, roles: Roles, shape: Shape) -> Spelling:
        axes = np.array(_worked(roles), np.int32)
        return {index: axes[0] if axes.size == 1 and not op.inputs[index].rank else axes}, {}

    return spell


def _by_option(role: Role, data: tuple[int, ...] | None) -> Axes:
    def roles(op: Op) -> Roles:
        rank = max(op.input.rank, op.output.rank)
        return _marking(rank, [axis_option(op, rank)], role)

    return Axes(roles, _as_option, data)


def _reduction(op: Op) -> Roles:
    keeps, divisible = op.options.get("keep_dims", False), "keep_dims" in op.options
    return _marking(op.input.rank, reduced_axes(op), Role(True, True, keeps, divisible))


def _gather(op: Op) -> Roles:
    if op.options["batch_dims"] or op.inputs[1].rank > 1:
        raise Refusal("the indices have axes of their own")
    role = Role(True, in_results=op.inputs[1].rank == 1)
    return _marking(op.input.rank, [axis_option(op, op.input.rank)], role)


def _listed(op: Op) -> Roles:
    return _marking(op.input.rank, op.axes(1, op.input.rank))


def _split(op: Op) -> Roles:
    return _marking(op.output.rank, [split_axis(op)])


def _by_rows(neutral: tuple[int, ...]) -> Axes:
    """Operand 1 has a row for each axis."""

    def roles(op: Op) -> Roles:
        rows = zip(*[iter(op.ints(1))] * len(neutral), strict=True)
        return [FREE if row == neutral else Role(row) for row in rows]

    def spell(op: Op, roles: Roles, shape: Shape) -> Spelling:
        rows = np.array([role.action or neutral for role in roles], np.int32)
        return {1: rows if len(neutral) > 1 else rows.reshape(-1)}, {}

    return Axes(roles, spell)


def _slice(op: Op) -> Roles:
    sizes, roles = iter(op.input.shape), []
    for part in index_of(op):
        size = 1 if part is None else next(sizes)
        if part is None:
            roles.append(Role((0, 1, 1), in_operands=False))
        elif not isinstance(part, slice):
            position = dims.fixed(part)
            roles.append(Role((position, position + 1, 1), in_results=False))
        elif is_whole(part, size):
            roles.append(FREE)
        elif dims.is_static(bounds := (part.start, part.stop, part.step)):
            roles.append(Role(bounds))
        else:
            raise Refusal("the slice's bounds are dynamic")
    return roles


def _spell_slice(op: Op, roles: Roles, shape: Shape) -> Spelling:
    sizes = iter(dims.signature(shape))
    rows: list[Any] = []
    for role in roles:
        size = next(sizes) if role.in_operands else 1
        rows.append(role.action or (0, None if size == -1 else size, 1))
    if op.kind is Kind.SLICE:
        counts = [-1 if stop is None else stop - start for start, stop, _ in rows]
        return {1: [row[0] for row in rows], 2: counts}, {}
    flags = {
        "begin_mask": [row[0] is None for row in rows],
        "end_mask": [row[1] is None for row in rows],
        "new_axis_mask": [not role.in_operands for role in roles],
        "shrink_axis_mask": [not role.in_results for role in roles],
        "ellipsis_mask": [],
    }
    masks = {name: sum(bit << at for at, bit in enumerate(bits)) for name, bits in flags.items()}
    operands = {index + 1: [row[index] or 0 for row in rows] for index in range(3)}
    return operands, masks | {"offset": False}


def _last(op: Op) -> Roles:
    if op.kind is Kind.FULLY_CONNECTED and not op.options["keep_num_dims"]:
        raise Refusal("the layer flattens its input")
    return _marking(op.input.rank, [op.input.rank - 1])


def _spell_last(op: Op, roles: Roles, shape: Shape) -> Spelling:
    if _worked(roles) != [len(roles) - 1] or len(roles) < min(op.input.rank, 2):
        raise Refusal(f"{op.type_name} works on the last axis")
    return {}, {}


_ELEMENTWISE = Axes(lambda op: [FREE] * op.output.rank, lambda op, roles, shape: ({}, {}), None)

_TABLE: dict[Kind, Axes] = {
    **dict.fromkeys(kinds_where(lambda spec: spec.reduces), Axes(_reduction, _as_operand(1))),
    **dict.fromkeys((Kind.PAD, Kind.PADV2, Kind.MIRROR_PAD), _by_rows((0, 0))),
    **dict.fromkeys(SLICES, Axes(_slice, _spell_slice)),
    **dict.fromkeys((Kind.REVERSE_V2, Kind.CUMSUM), Axes(_listed, _as_operand(1))),
    **dict.fromkeys(
        (Kind.SOFTMAX, Kind.LOG_SOFTMAX, Kind.L2_NORMALIZATION, Kind.FULLY_CONNECTED),
        Axes(_last, _spell_last),
    ),
    Kind.CONCATENATION: _by_option(_WORKED, None),
    Kind.PACK: _by_option(Role(True, in_operands=False), None),
    Kind.UNPACK: _by_option(Role(True, in_results=False), (0,)),
    Kind.SPLIT: Axes(_split, _as_operand(0), (1,)),
    Kind.SPLIT_V: Axes(_split, _as_operand(2)),
    Kind.GATHER: Axes(_gather, _as_option),
    Kind.TILE: _by_rows((1,)),
}

KINDS_WITH_AXES = (*ELEMENTWISE, *_TABLE)


def axes_of(op: Op) -> Axes | None:
    """None for an operator that is bound to its layout."""
    return _ELEMENTWISE if spec_of(op).elementwise else _TABLE.get(op.kind)
