"""Operators that compute x * scale + shift with constants, in one form."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tflopt.errors import Refusal
from tflopt.ir import Array, DType, Kind, Op, Tensor

AFFINE_KINDS = (Kind.MUL, Kind.DIV, Kind.ADD, Kind.SUB, Kind.NEG)

LONGEST_PATH = 12
"""How many operators a rule follows, which keeps the work linear in the size of the graph."""


@dataclass(frozen=True, eq=False)
class Affine:
    """Both arrays have the tensor's rank, and size 1 along each axis where they do not vary."""

    scale: Array
    shift: Array

    @classmethod
    def of(cls, rank: int, scale: ArrayLike = 1, shift: ArrayLike = 0) -> Affine:
        return cls(*(_compact(np.array(part, np.float64, ndmin=rank)) for part in (scale, shift)))

    @property
    def scales(self) -> bool:
        return bool(np.count_nonzero(self.scale != 1))

    @property
    def shifts(self) -> bool:
        return bool(np.count_nonzero(self.shift))

    @property
    def axes(self) -> set[int]:
        """Those along which it varies."""
        sizes = np.broadcast_shapes(self.scale.shape, self.shift.shape)
        return {axis for axis, size in enumerate(sizes) if size > 1}

    def __call__(self, values: ArrayLike) -> Array:
        return np.asarray(self.scale * np.asarray(values) + self.shift)

    def then(self, later: Affine) -> Affine:
        return Affine.of(later.scale.ndim, later.scale * self.scale, later(self.shift))

    def rearranged(self, move: Callable[[Array], Array]) -> Affine:
        return Affine(_compact(move(self.scale)), _compact(move(self.shift)))

    def per_channel(self) -> tuple[Array, Array]:
        """The scale and the shift as vectors, of one value or of one for each channel."""
        if self.axes - {self.scale.ndim - 1}:
            raise Refusal("the constant varies along another axis than the channels")
        return self.scale.reshape(-1), self.shift.reshape(-1)


class Step(NamedTuple):
    """What one operator does to its computed operand, before its fused activation."""

    x: Tensor
    affine: Affine


def affine_operand(op: Op) -> Tensor | None:
    """The one computed operand of a scale or shift that repeats none of its elements."""
    if op.kind not in AFFINE_KINDS or not op.is_plain:
        return None
    computed = [tensor for tensor in op.inputs if not tensor.is_constant]
    if len(computed) != 1 or (op.kind is Kind.DIV and computed[0] is not op.input):
        return None
    x, y = computed[0], op.output
    is_real = x.dtype is y.dtype and (y.dtype is DType.FLOAT32 or (x.quant and y.quant))
    return x if is_real and has_elements_of(y, x) else None


def has_elements_of(result: Tensor, operand: Tensor) -> bool:
    """Whether broadcasting at most gives the operand leading axes of size 1."""
    return (1,) * (result.rank - operand.rank) + operand.shape == result.shape


def step_of(op: Op) -> Step:
    """The values of an operator that has an `affine_operand`."""
    x, rank = affine_operand(op), op.output.rank
    assert x
    if op.kind is Kind.NEG:
        if x.quant:
            raise Refusal("NEG does not requantize")
        return Step(x, Affine.of(rank, -1))
    is_first = x is op.input
    value = op.inputs[is_first].require_constant().real.astype(np.float64)
    if not (value.size and np.isfinite(value).all()) or (op.kind is Kind.DIV and not value.all()):
        raise Refusal("a scale or shift is not finite")
    if op.kind in (Kind.MUL, Kind.DIV):
        return Step(x, Affine.of(rank, value if op.kind is Kind.MUL else 1 / value))
    if op.kind is Kind.ADD:
        return Step(x, Affine.of(rank, 1, value))
    return Step(x, Affine.of(rank, 1, -value) if is_first else Affine.of(rank, -1, value))


def _compact(values: Array) -> Array:
    for axis, size in enumerate(values.shape):
        if size != 1 and not np.count_nonzero(values != (first := values.take([0], axis))):
            values = first
    return values
