"""Constant values together with the way in which they are stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from tflopt.errors import Refusal
from tflopt.ir.dims import fixed
from tflopt.ir.dtype import Array, DType
from tflopt.ir.quant import Quant
from tflopt.ir.views import View


@dataclass(frozen=True, eq=False)
class Constant:
    """An immutable value. Each edit gives a new one of the same storage type, or refuses."""

    stored: Array
    dtype: DType
    quant: Quant | None = None
    dequantized: bool = False
    """Whether its readers get it as float32, through a DEQUANTIZE."""

    @classmethod
    def of(cls, values: ArrayLike, dtype: DType | None = None) -> Constant:
        """A plain constant. Python's floats become float32 and its integers int32."""
        array = np.asarray(values)
        if dtype is None and not isinstance(values, np.ndarray | np.generic):
            is_integer = array.dtype.kind == "i" or array.size == 0
            dtype = DType.INT32 if is_integer else {"f": DType.FLOAT32}.get(array.dtype.kind)
        if dtype is None:
            return cls(array, DType.of(array))
        if array.dtype == dtype.numpy:
            return cls(array, dtype)
        with np.errstate(over="ignore"):
            stored = array.astype(dtype.numpy)
        if dtype.is_integer and not np.array_equal(stored, array):
            raise Refusal(f"a value does not fit {dtype}")
        if dtype.is_float and (np.isinf(stored) & np.isfinite(array)).any():
            raise Refusal(f"a value does not fit {dtype}")
        return cls(stored, dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    @property
    def real(self) -> Array:
        """The values that the stored ones stand for."""
        if self.quant:
            return self.quant.dequantize(self.stored)
        return self.stored.astype(np.float32) if self.dequantized else self.stored

    @property
    def uniform(self) -> float | None:
        """The real value of every element, if they are all the same."""
        if self.stored.size == 0 or self.stored.dtype.kind == "c":
            return None
        per_axis = self.quant and self.quant.per_axis
        if not per_axis and self.stored.flat[0] != self.stored.flat[-1]:
            return None
        real = self.real
        return float(real.flat[0]) if (real == real.flat[0]).all() else None

    def transpose(self, perm: Sequence[int]) -> Constant:
        quant = self.quant
        if quant and quant.per_axis:
            quant = quant.on_axis(list(perm).index(quant.axis))
        return replace(self, stored=self.stored.transpose(perm), quant=quant)

    def reshape(self, shape: Sequence[int]) -> Constant:
        stored, quant = self.stored.reshape(shape), self.quant
        if quant and quant.per_axis:
            place = (prod(self.shape[: quant.axis]), self.shape[quant.axis])
            places = [(prod(stored.shape[:axis]), size) for axis, size in enumerate(stored.shape)]
            if place not in places:
                raise Refusal("the reshape splits or merges the quantized axis")
            quant = quant.on_axis(places.index(place))
        return replace(self, stored=stored, quant=quant)

    def viewed(self, view: View) -> Constant:
        shape, perm = view.spelled(self.shape, max(len(self.shape), len(view.shape)))
        moved = self.reshape([fixed(size) for size in shape]).transpose(perm)
        return moved.reshape([fixed(size) for size in view.shape])

    def with_rank(self, rank: int) -> Constant:
        """With the leading axes of size 1 that broadcasting would add."""
        return self.reshape((1,) * (rank - self.stored.ndim) + self.shape)

    def take(self, positions: ArrayLike, axis: int) -> Constant:
        """These positions along one axis, in this order."""
        index, quant = np.asarray(positions, np.intp), self.quant
        if quant and quant.per_axis and quant.axis == axis % self.stored.ndim:
            quant = quant.take(index)
        return replace(self, stored=self.stored.take(index, axis), quant=quant)

    def with_real(self, real: ArrayLike) -> Constant:
        """Other values in this storage type and quantization; refuses those that do not fit."""
        values = np.asarray(real)
        if not np.isfinite(values).all():
            raise Refusal("a new constant is not finite")
        stored = Constant.of(self.quant.steps(values) if self.quant else values, self.dtype).stored
        if self.dtype is DType.FLOAT16:
            _require_half_precision(values, stored)
        return replace(self, stored=stored)

    def times(self, factors: Array) -> Constant:
        """Float values times an array that broadcasts to them."""
        if self.quant or not self.dtype.is_float:
            raise Refusal("the weights would have to be quantized again")
        real = self.real
        with np.errstate(over="ignore", invalid="ignore"):  # In its own type, to spare memory.
            return self.with_real(real * Constant.of(factors, DType.of(real)).stored)

    def scaled(self, factors: ArrayLike, axis: int) -> Constant:
        """Times one factor, or one for each position along `axis`.

        Quantized values keep their steps and change their scales, so nothing is rounded again.
        """
        vector = np.asarray(factors, np.float64).reshape(-1)
        spread = vector.reshape([-1 if a == axis else 1 for a in range(self.stored.ndim)])
        if self.quant is None:
            return self.times(spread)
        sizes = np.abs(vector)
        if np.all(sizes == sizes[0]):
            sizes = sizes[:1]
        elif not (self.quant.per_axis and self.quant.axis == axis):
            raise Refusal("the constant has no scale of its own for each channel")
        scales = Constant.of(self.quant.scales * np.where(sizes, sizes, 1), DType.FLOAT32).stored
        if not np.all(scales >= np.finfo(np.float32).tiny):
            raise Refusal("a scale would vanish")
        signed = self if np.all(vector > 0) else self.with_real(self.real * np.sign(spread))
        return replace(signed, quant=Quant(scales, self.quant.zero_points, self.quant.axis))


def _require_half_precision(exact: Array, stored: Array) -> None:
    """Below 6e-5 float16 loses digits. That matters once all of the values are so small."""
    largest = np.abs(exact).max(initial=0)
    if np.abs(stored - exact).max(initial=0) > largest * np.finfo(np.float16).eps:
        raise Refusal("the new values are too small for FLOAT16")
