"""Reads the operands that hold shapes, axes and paddings."""

from tflopt.errors import Malformed, Refusal
from tflopt.ir import Array, Dim, Kind, Op, Tensor


def known_values(tensor: Tensor) -> Array | None:
    """Its values, if they are constant or follow from shapes. Some may be symbols."""
    if tensor.sizes is not None:
        return tensor.sizes
    return constant.stored if (constant := tensor.constant) else None


def sizes(op: Op, index: int) -> tuple[Dim, ...]:
    """An operand's known values, flattened; refuses one that depends on the data."""
    values = known_values(op.inputs[index])
    if values is None:
        raise Refusal(f"operand {index} of {op.type_name} is computed from data")
    return tuple(values.reshape(-1).tolist())


def pairs(op: Op, index: int) -> list[tuple[Dim, Dim]]:
    """Paddings or crops: the amounts before and after, for each axis."""
    flat = sizes(op, index)
    return list(zip(flat[::2], flat[1::2], strict=True))


def axis_option(op: Op, rank: int) -> int:
    axis: int = op.options["axis"]
    if not -rank <= axis < rank:
        raise Malformed("an axis is out of range")
    return axis % rank


def reduced_axes(op: Op) -> tuple[int, ...]:
    """The axes of a reduction, sorted and each once."""
    return tuple(sorted(set(op.axes(1, op.input.rank)))) if op.input.rank else ()


def split_axis(op: Op) -> int:
    """The axis of a SPLIT or a SPLIT_V."""
    data, axis = (1, 0) if op.kind is Kind.SPLIT else (0, 2)
    return op.axes(axis, op.inputs[data].rank)[0]
