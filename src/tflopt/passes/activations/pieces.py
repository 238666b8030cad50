"""Reads a function of one tensor, such as a PRELU, piece by piece."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from tflopt.ir import Array, DType, Kind, Op, Tensor
from tflopt.rewrite.algebra import ARITHMETIC, Mismatch, Reader, X, downstream, upstream
from tflopt.rewrite.clamps import CLAMP_BOUNDS
from tflopt.rewrite.polynomial import Poly

_GREATER = (Kind.GREATER, Kind.GREATER_EQUAL)
_LESS = (Kind.LESS, Kind.LESS_EQUAL)
BENDS = (*CLAMP_BOUNDS, *_GREATER, *_LESS, Kind.ABS, Kind.MAXIMUM, Kind.MINIMUM)
"""The operators that put a bend into a function."""

_KINDS = ARITHMETIC | {*BENDS, Kind.SELECT, Kind.SELECT_V2}


class Piece(Reader):
    """Reads formulas of x for x between two bounds, where nothing may bend."""

    kinds = _KINDS

    def __init__(self, x: Tensor, low: float, high: float) -> None:
        super().__init__({x: X})
        self._ends = low, high
        self._has_compared = False

    def is_nonnegative(self, value: Poly) -> Array:
        slope, offset = value.factor_of(X), value.offset
        if not value.is_close(X * slope + offset):
            raise Mismatch
        ends = [offset + np.where(slope == 0, 0, end) * slope for end in self._ends]
        ends = [np.where(np.abs(end) <= self.tolerance * np.abs(offset), 0, end) for end in ends]
        above, below = np.minimum(*ends) >= 0, np.maximum(*ends) <= 0
        if not np.all(above | below):
            raise Mismatch
        return np.asarray(above)

    def apply(self, op: Op) -> Poly:
        match op.kind, self.operands(op):
            case Kind.ABS, [a]:
                return self.maximum(a, a * -1)
            case Kind.MAXIMUM, [a, b]:
                return self.maximum(a, b)
            case Kind.MINIMUM, [a, b]:
                return self.minimum(a, b)
            case Kind.SELECT | Kind.SELECT_V2, [condition, a, b] if self._is_elementwise(op):
                return a * condition + b * (Poly.of(1) - condition)
            case kind, [a] if kind in CLAMP_BOUNDS:
                return self.clamp(a, *CLAMP_BOUNDS[kind])
            case kind, [a, b] if kind in _GREATER + _LESS:
                return self._compare(a - b if kind in _GREATER else b - a)
        return super().apply(op)

    def _compare(self, difference: Poly) -> Poly:
        # With two comparisons, the value at a bound could differ from both pieces beside it.
        if self._has_compared or not difference.factor_of(X).all():
            raise Mismatch
        self._has_compared = True
        return Poly.of(self.is_nonnegative(difference))

    @staticmethod
    def _is_elementwise(select: Op) -> bool:
        return select.input.shape == select.output.shape


def functions_at(bend: Op, bounds: Sequence[float]) -> Iterator[tuple[Tensor, Tensor, list[Piece]]]:
    """Each argument and result around this operator that bend only at the bounds.

    For each argument, the results that take in the most operators come first.
    """
    for x in upstream(bend.output, _KINDS):
        is_real = x.dtype is DType.FLOAT32 or (x.quant and not x.quant.per_axis)
        if not is_real or not x.graph or x.graph.reader_count(x) < 2:
            continue
        pieces = [Piece(x, *ends) for ends in pairwise([-np.inf, *bounds, np.inf])]
        if x is bend.output or not all(piece.read(bend.output) for piece in pieces):
            continue
        for result in reversed(list(downstream(bend.output, _KINDS))):
            is_alike = result.shape == x.shape and result.dtype is x.dtype
            if is_alike and all(piece.read(result) for piece in pieces):
                yield x, result, pieces
