"""How far two results are apart, and how far they may be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tflopt.ir import Array, DType, Kind, Op, Tensor
from tflopt.ir.calls import with_callees
from tflopt.ops import spec_of
from tflopt.rewrite import Effect

_SAMPLED = 4096
_SMALLEST_NORMAL = 1e-30  # Some kernels flush what is near the end of float32's range.
_FEW_VALUES = 16
_NEARLY_INFINITE = 80
_LARGEST = 1e38  # Twice this is still finite.
_MASKED = -1e3
_TOO_NOISY = 0.25


class Error(NamedTuple):
    """In steps for quantized values, and as a share of each value for floats."""

    largest: float = 0
    typical: float = 0
    """The root mean square."""
    gain: float = 0
    """The part of `typical` that is in proportion to the values, as a wrong scale would be."""

    def within(self, limit: Error) -> bool:
        return all(value <= most for value, most in zip(self, limit, strict=True))

    def widest(self, other: Error) -> Error:
        return Error(*map(max, self, other))


INFINITE = Error(np.inf, np.inf, np.inf)


class Precision(NamedTuple):
    relative: float
    """The limit for float results."""
    steps: int
    """The limit for 8-bit results."""
    noise: float
    """The relative error that a shaken run gives each float value."""


MOVED = Precision(0, 0, 0)
EXACT = Precision(1e-5, 1, 2**-22)
ROUNDED = Precision(1e-4, 2, 2**-19)
HALF = Precision(4e-3, 2, 2**-10)


def precision_of(ops: Sequence[Op], effect: Effect) -> Precision:
    """For a region with these operators, on both sides, and rules of this effect."""
    ops = with_callees(ops)
    if effect is Effect.EXACT:
        return MOVED if all(map(_only_moves, ops)) else EXACT
    has_half = any(t.dtype is DType.FLOAT16 for op in ops for t in op.inputs + op.outputs)
    return HALF if has_half else ROUNDED


def rounds_alike(old: Sequence[Op], new: Sequence[Op]) -> bool:
    """Whether both sides do the same kinds of arithmetic, and all of it on quantized values."""
    sides = [[op for op in ops if not _only_moves(op)] for ops in (old, new)]
    is_quantized = all(tensor.quant for side in sides for op in side for tensor in op.outputs)
    return is_quantized and {op.kind for op in sides[0]} == {op.kind for op in sides[1]}


def limit_for(tensor: Tensor, precision: Precision) -> Error:
    if tensor.quant:
        # The 16-bit kernels interpolate in tables, and are right to about 11 bits.
        step = 1 if tensor.dtype.bits == 8 else 32
        steps = precision.steps
        return Error(steps * step, min(steps, 1) * step, min(steps, 0.75) * step)
    if not is_real(tensor):
        return Error()
    if tensor.dtype is DType.FLOAT16 and precision is not MOVED:
        precision = HALF
    return Error(*[precision.relative] * 3)


def widened(limit: Error, response: Error, count: int) -> Error:
    """Adds what rounding was seen to do to the original. Few values say less about that."""
    chance = 8 / np.sqrt(max(count, 1))
    return Error(
        limit.largest + 3 * (1 + chance) * response.largest,
        limit.typical + 2 * (1 + chance) * response.typical,
        limit.gain + 3 * response.gain + (0.15 + chance) * response.typical,
    )


def is_drowned(response: Error, want: Array, tensor: Tensor) -> bool:
    """Whether rounding alone moves a result so far that a fault would not stand out."""
    signal = measure(want, np.full_like(want, _zero(tensor)), tensor).typical
    return response.typical > _TOO_NOISY * (signal if is_real(tensor) else 1)


def measure(want: Array, got: Array, tensor: Tensor) -> Error:
    """Where the original has NaN, anything is right."""
    if want.shape != got.shape:
        return INFINITE
    if np.array_equal(want, got):
        return Error()
    if want.dtype.kind == "f" and not _keeps_infinities(want, got):
        return INFINITE
    if not is_real(tensor):
        share = float(np.sqrt(np.mean(want != got)))
        return Error(1, share, 0)
    with np.errstate(all="ignore"):
        signal, difference = _normalized(want.reshape(-1), got.reshape(-1), tensor)
        if not np.isfinite(difference).all():
            return INFINITE
        count = np.sqrt(difference.size or 1)
        along = np.abs(np.vdot(signal, difference)) / (np.linalg.norm(signal) or 1)
        largest, norm = np.abs(difference).max(initial=0), np.linalg.norm(difference)
    if tensor.quant and largest <= 1 and np.unique(want).size <= _FEW_VALUES:
        along = 0  # A few values may all round the same way, however often they are repeated.
    return Error(float(largest), float(norm / count), float(along / count))


def share_of_largest(want: Array, got: Array, tensor: Tensor) -> float:
    """The largest difference, for the report. For indices and the like, the share that differs."""
    if not is_real(tensor):
        return float(np.mean(want != got)) if want.size else 0
    finite = np.isfinite(want) & np.isfinite(got)
    first, second = (np.abs(a) if a.dtype.kind == "c" else a for a in (want[finite], got[finite]))
    first, second = (values.astype(np.float64) - _zero(tensor) for values in (first, second))
    return float(np.abs(second - first).max(initial=0) / (np.abs(first).max(initial=0) or 1))


def is_telling(values: Array, tensor: Tensor, limit: float = 0) -> bool:
    """Whether a fault could show in them: they are not all NaN, all alike or all saturated.

    Quantized ones must also stand out from the `limit` on their error.
    """
    if not is_real(tensor):
        few = 1 if tensor.dtype is DType.BOOL else 64
        return values.size <= few or bool(np.any(values != values.flat[0]))
    if values.size == 0:
        return True
    if tensor.quant:
        low, high = tensor.dtype.limits
        is_faint = np.abs(values.astype(np.int32) - _zero(tensor)) <= 2 * limit
        live = (values != low) & (values != high) & ~is_faint
    else:
        live = np.isfinite(values) & (np.abs(values) > _SMALLEST_NORMAL)
    return bool(live.any() and (values.size == 1 or np.any(values != values.flat[0])))


def has_nan(arrays: Iterable[Array]) -> bool:
    return any(array.dtype.kind in "fc" and np.isnan(array).any() for array in arrays)


def is_real(tensor: Tensor) -> bool:
    return tensor.quant is not None or tensor.dtype.is_float or "COMPLEX" in tensor.dtype


def describe_error(error: Error, limit: Error, tensor: Tensor) -> str:
    if error == INFINITE:
        return "it has another shape, or is finite in other places"
    if not is_real(tensor):
        return f"{100 * error.typical**2:.3g}% of its values are others"
    words = ("by up to", "typically by", "in scale, by")
    how, value, most = next(t for t in zip(words, error, limit, strict=True) if t[1] > t[2])
    unit, factor = (" steps", 1) if tensor.quant else ("%", 100)
    return f"{how} {value * factor:.3g}{unit}, where rounding explains {most * factor:.3g}{unit}"


def _keeps_infinities(want: Array, got: Array) -> bool:
    """A fused operator may be more exact: the logarithm of an underflow is only about -90."""
    infinite = np.isinf(want)
    return bool(np.all(got[infinite] * np.sign(want[infinite]) >= _NEARLY_INFINITE))


def _normalized(want: Array, got: Array, tensor: Tensor) -> tuple[Array, Array]:
    """A float counts as at least the median size, so that neither zeros nor outliers decide."""
    if tensor.quant:
        return want.astype(np.float32) - _zero(tensor), got.astype(np.float32) - want
    if not (finite := np.isfinite(want)).all():
        want, got = want[finite], got[finite]
    want = want.astype(np.result_type(want, np.float32), copy=False)
    sizes = np.minimum(np.abs(want), _LARGEST)
    sizes += _usual_size(want[:: (want.size // _SAMPLED) | 1]) or _usual_size(want) or 1
    return want / sizes, (got - want) / sizes


def _usual_size(values: Array) -> float:
    """The median, without zeros. Masks do not count, even where they are the majority."""
    values = values[values != 0]
    unmasked = values[values.real > _MASKED]
    sizes = np.minimum(np.abs(unmasked if unmasked.size else values), _LARGEST)
    return max(float(np.median(sizes)), _SMALLEST_NORMAL) if sizes.size else 0


def _zero(tensor: Tensor) -> int:
    return int(np.clip(tensor.quant.zero_points[0], *tensor.dtype.limits)) if tensor.quant else 0


def _only_moves(op: Op) -> bool:
    if op.kind in (Kind.SHAPE, Kind.RANK) or not any(map(is_real, op.inputs + op.outputs)):
        return True
    spec = spec_of(op)
    return spec.copies and len({t.quant for t in (*spec.data_of(op), *op.outputs)}) == 1
