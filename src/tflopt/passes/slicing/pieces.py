"""Slices and the results of splits, in one form."""

from typing import NamedTuple

from tflopt.errors import Refusal
from tflopt.ir import Op, Shape, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.kinds import SLICES
from tflopt.ops.operands import split_axis
from tflopt.ops.slices import ranges_of
from tflopt.rewrite.match import only_moves

Ranges = list[range | None]
"""The positions along each axis. None is all of a dynamic axis."""


class Piece(NamedTuple):
    source: Tensor
    ranges: Ranges

    @property
    def shape(self) -> Shape:
        sizes = zip(self.ranges, self.source.shape, strict=True)
        return tuple(size if part is None else len(part) for part, size in sizes)


def everything(tensor: Tensor) -> Ranges:
    return [range(size) if isinstance(size, int) else None for size in tensor.shape]


def with_range(ranges: Ranges, axis: int, positions: range | None) -> Ranges:
    return [*ranges[:axis], positions, *ranges[axis + 1 :]]


def spans(parts: tuple[Tensor, ...], axis: int) -> list[range]:
    """Where each part lies when they are joined."""
    result, start = [], 0
    for part in parts:
        result.append(range(start, start := start + dims.fixed(part.shape[axis])))
    return result


def pieces_of(op: Op) -> dict[Tensor, Piece]:
    """What each result of a slice or a split holds. Refuses one that is empty or requantized."""
    if not only_moves(op) or any(0 in tensor.shape for tensor in op.outputs):
        raise Refusal("a piece is empty, or has another quantization")
    (source,) = spec_of(op).data_of(op)
    if op.kind in SLICES:
        return {op.output: Piece(source, ranges_of(op))}
    axis = split_axis(op)
    places = zip(op.outputs, spans(op.outputs, axis), strict=True)
    return {t: Piece(source, with_range(everything(source), axis, span)) for t, span in places}
