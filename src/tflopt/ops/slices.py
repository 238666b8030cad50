"""SLICE and STRIDED_SLICE in one form, with all masks resolved."""

from tflopt.errors import Malformed, Refusal
from tflopt.ir import Dim, Kind, Op, Shape, dims
from tflopt.ops.operands import known_values, sizes

Index = tuple[slice | Dim | None, ...]
"""As numpy takes it: a slice or a position for each input axis, and None for each new axis."""


def index_of(op: Op) -> Index:
    """Refuses bounds that depend on the data. Bounds that follow from shapes may be symbols."""
    if op.kind is Kind.SLICE:
        bounds = zip(sizes(op, 1), sizes(op, 2), strict=True)
        return tuple(slice(at, None if size == -1 else at + size, 1) for at, size in bounds)
    return _strided_index(op, *(sizes(op, operand) for operand in (1, 2, 3)))


def _strided_index(op: Op, *bounds: Shape) -> Index:
    def masked(mask: str, entry: int) -> bool:
        return bool(op.options[f"{mask}_mask"] >> entry & 1)

    index: list[slice | Dim | None] = []
    ellipsis = None
    for entry, (begin, end, step) in enumerate(zip(*bounds, strict=True)):
        if masked("ellipsis", entry):
            if ellipsis is not None:
                raise Refusal("the slice has two ellipses")
            ellipsis = entry
        elif masked("new_axis", entry):
            index.append(None)
        elif masked("shrink_axis", entry):
            if step < 1:
                raise Refusal("the slice shrinks an axis backwards")
            index.append(0 if masked("begin", entry) else begin)
        elif op.options["offset"] and (masked("begin", entry) or begin < 0 or begin + end < 0):
            raise Refusal("the slice's end is an offset from a wrapped position")
        else:
            stop = begin + end if op.options["offset"] else end
            start = None if masked("begin", entry) else begin
            index.append(slice(start, None if masked("end", entry) else stop, step))
    at = len(index) if ellipsis is None else ellipsis
    index[at:at] = [slice(None, None, 1)] * (op.input.rank - len(index) + index.count(None))
    return tuple(index)


def is_whole(part: slice, size: Dim) -> bool:
    """Whether it takes every position of an axis, in order."""
    if isinstance(size, int) and dims.is_static((part.start, part.stop, part.step)):
        return range(size)[part] == range(size)
    return part.start in (None, 0) and part.stop in (None, size) and part.step == 1


def takes_everything(op: Op) -> bool:
    """Whether the slice only adds or drops axes."""
    parts = zip((part for part in index_of(op) if part is not None), op.input.shape, strict=True)
    return all(
        is_whole(part, size) if isinstance(part, slice) else size == 1 for part, size in parts
    )


def ranges_of(op: Op) -> list[range | None]:
    """The positions taken from each input axis, or None where all of a dynamic axis is taken.

    With a RESHAPE to the output's shape, they say all that the slice does.
    """
    ranges: list[range | None] = []
    parts = [part for part in index_of(op) if part is not None]
    for part, size in zip(parts, op.input.shape, strict=True):
        if not isinstance(part, slice):
            position = dims.fixed(part if part >= 0 else part + size)
            if position < 0 or (isinstance(size, int) and position >= size):
                raise Malformed("a position is out of range")
            ranges.append(range(position, position + 1))
        elif is_whole(part, size):
            ranges.append(range(size) if isinstance(size, int) else None)
        elif dims.is_static((part.start, part.stop, part.step)):
            ranges.append(range(dims.fixed(size))[part])
        else:
            raise Refusal("the slice's bounds are dynamic")
    return ranges


def sliced_shape(op: Op) -> list[Shape]:
    if op.kind is Kind.SLICE:
        if any(t.is_static and t.elements != op.input.rank for t in op.inputs[1:]):
            raise Malformed("the bounds do not fit the rank")
        counts = sizes(op, 2)
        starts = () if known_values(op.inputs[1]) is None else sizes(op, 1)
        for at, count, size in zip(starts, counts, op.input.shape, strict=False):
            if dims.is_static((at, count, size)) and (at < 0 or at + max(count, 0) > size):
                raise Malformed("the slice reaches outside its input")
        if -1 not in counts:
            return [counts]
        axes = zip(_bounds(op, 1), counts, op.input.shape, strict=True)
        return [tuple(size - start if count == -1 else count for start, count, size in axes)]
    remaining = list(op.input.shape)
    shape: list[Dim] = []
    for part in _strided_index(op, _bounds(op, 1), _bounds(op, 2), sizes(op, 3)):
        size = 1 if part is None else remaining.pop(0)
        if part is None or isinstance(part, slice):
            shape.append(1 if part is None else _length(part, size))
        elif dims.is_static((part, size)) and not -size <= part < size:
            raise Malformed("a position is out of range")
    return [tuple(shape)]


def _bounds(op: Op, operand: int) -> Shape:
    """With a new symbol for each that depends on the data."""
    if known_values(op.inputs[operand]) is not None:
        return sizes(op, operand)
    return tuple(dims.unknown(0) for _ in range(op.inputs[operand].static_shape[0]))


def _length(part: slice, size: Dim) -> Dim:
    if is_whole(part, size):
        return size
    bounds = (part.start, part.stop, part.step)
    placeholders = (None if bound is None else dims.hint(bound) for bound in bounds)
    length = len(range(dims.hint(size))[slice(*placeholders)])
    return length if dims.is_static((size, *bounds)) else dims.derived((size, *bounds), length)
