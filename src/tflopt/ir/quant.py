"""Affine quantization: real = (stored - zero_point) * scale."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tflopt.errors import Refusal
from tflopt.ir.dtype import Array, DType


class Quant:
    """One scale and zero point, or one for each position along `axis`."""

    __slots__ = ("axis", "scales", "zero_points")

    def __init__(self, scales: ArrayLike, zero_points: ArrayLike = 0, axis: int = 0) -> None:
        self.scales: Array = np.asarray(scales, np.float32).reshape(-1)
        points = np.asarray(zero_points, np.int64).reshape(-1)
        self.zero_points: Array = points.repeat(self.scales.size) if points.size == 1 else points
        self.axis = axis if self.per_axis else 0

    @property
    def per_axis(self) -> bool:
        return self.scales.size > 1

    @property
    def scale(self) -> float:
        """The one scale; refuses per-axis quantization."""
        return float(self._single(self.scales))

    @property
    def zero_point(self) -> int:
        """The one zero point; refuses per-axis quantization."""
        return int(self._single(self.zero_points))

    def real_range(self, dtype: DType) -> tuple[float, float]:
        """The lowest and the highest real value that a tensor of this type can hold."""
        low, high = dtype.limits
        return (low - self.zero_point) * self.scale, (high - self.zero_point) * self.scale

    def on_axis(self, axis: int) -> Quant:
        return Quant(self.scales, self.zero_points, axis)

    def take(self, positions: ArrayLike) -> Quant:
        """The parameters of these positions along the quantized axis."""
        index = np.asarray(positions)
        return Quant(self.scales[index], self.zero_points[index], self.axis)

    def dequantize(self, stored: Array) -> Array:
        scales, zero_points = self._spread(stored.ndim)
        return np.asarray((stored.astype(np.float32) - zero_points.astype(np.float32)) * scales)

    def steps(self, real: Array) -> Array:
        """Real values as whole steps, not yet clamped. Halves round away from zero."""
        scales, zero_points = self._spread(real.ndim)
        exact = real.astype(np.float64) / scales
        return np.asarray(np.trunc(exact + np.copysign(0.5, exact)) + zero_points)

    def quantize(self, real: Array, dtype: DType) -> Array:
        return np.asarray(np.clip(self.steps(real), *dtype.limits), dtype.numpy)

    def _single(self, values: Array) -> float:
        if self.per_axis:
            raise Refusal("the quantization is per axis")
        return float(values[0])

    def _spread(self, rank: int) -> tuple[Array, Array]:
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return self.scales.reshape(shape), self.zero_points.reshape(shape)

    def _key(self) -> tuple[bytes, bytes, int]:
        return self.scales.tobytes(), self.zero_points.tobytes(), self.axis

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quant) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        if self.per_axis:
            return f"{self.scales.size} scales on axis {self.axis}"
        return f"scale {self.scale:.9g}, zero point {self.zero_point}"
