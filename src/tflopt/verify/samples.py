"""The inputs on which two models are compared, unless the user gives some."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from math import prod
from typing import NamedTuple

import numpy as np

from tflopt.ir import Array, DType, Kind, Op, Symbol, Tensor, dims
from tflopt.ops import spec_of
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify.interface import GraphPair
from tflopt.verify.links import Link, has_values
from tflopt.verify.runner import MOST_VALUE_BYTES, Values

STATEFUL_CALLS = 3

_WIDEST = 100


class Style(Enum):
    SIGNED = auto()
    UNIT = auto()
    PIXELS = auto()
    SMALL = auto()
    WIDE = auto()
    """Floats that reach the clamps at 6, and integers beyond 0 and 1."""


_DEVIATIONS = {Style.SIGNED: 1, Style.SMALL: 0.02, Style.WIDE: 5}
_SHARES_OF_RANGE = {Style.UNIT: 4, Style.PIXELS: 2, Style.SMALL: 32}


class Sizes(NamedTuple):
    """What a dynamic first axis, and any other dynamic axis, is set to. 0: the placeholder."""

    first: int = 0
    others: int = 0

    def shape_of(self, tensor: Tensor) -> tuple[int, ...]:
        hints = dims.hints(tensor.shape)
        wanted = (self.first, *[self.others] * tensor.rank)
        return tuple(
            (hint + 1 if size == hint > 1 else max(size, hint)) if type(dim) is Symbol else hint
            for dim, hint, size in zip(tensor.shape, hints, wanted, strict=False)
        )


SIZES = (Sizes(), Sizes(2, 32), Sizes(2, 2), Sizes(0, 64), Sizes(32, 32), Sizes(0, 256))


class Sample(NamedTuple):
    calls: list[Values]
    """Values for the original's inputs, for one call after another."""
    sizes: Sizes = Sizes()
    style: Style = Style.SIGNED
    is_widened: bool = False
    """Whether the regions also get wide values that are made up inside the graph."""
    kernels: tuple[Kernels, ...] = tuple(Kernels)


def seeded(tensor: Tensor, shape: Sequence[int], style: Style, rng: np.random.Generator) -> Array:
    dtype = tensor.dtype
    if dtype is DType.STRING:
        return np.char.add(b"text ", rng.integers(100, size=shape).astype(bytes))
    if dtype.is_integer and tensor.quant:
        return np.asarray(rng.integers(*_steps(tensor, style), shape, dtype.numpy, endpoint=True))
    if dtype.is_integer or dtype is DType.BOOL:
        return np.asarray(rng.integers(*integer_range(tensor, style), shape, dtype.numpy, True))
    if style in _DEVIATIONS:
        values = rng.standard_normal(shape, np.float32) * _DEVIATIONS[style]
    else:
        values = rng.random(shape, np.float32) * (255 if style is Style.PIXELS else 1)
    return np.asarray(values, dtype.numpy)


def seeded_sample(
    pair: GraphPair, sizes: Sizes, style: Style, only_integers: bool = False
) -> Sample:
    """Draws what the candidate takes, because its inputs may be coarser or have fixed sizes."""
    require_room(pair.new.inputs, sizes)
    rng = np.random.default_rng(style.value)
    calls = []
    for _ in range(call_count(pair)):
        values = {}
        for link in pair.inputs:
            old, new = link.old, link.new
            source = old if old.quant and not new.quant else new
            own_style = Style.SIGNED if only_integers and source.dtype.is_float else style
            value = seeded(source, sizes.shape_of(new), own_style, rng)
            values[old] = Link(old, source, link.views).to_old(value)
        calls.append(values)
    return Sample(calls, sizes, style)


def require_room(tensors: Sequence[Tensor], sizes: Sizes) -> None:
    """Refuses to make values for these before anything is allocated."""
    if lacking := [tensor for tensor in tensors if not has_values(tensor)]:
        raise RunError(f"no values can be made for '{lacking[0].name}'")
    widths = ((tensor.dtype.bits or 128) // 8 for tensor in tensors)
    total = sum(prod(sizes.shape_of(t)) * max(w, 4) for t, w in zip(tensors, widths, strict=True))
    if total > MOST_VALUE_BYTES:
        raise RunError(f"its inputs are over the limit of {MOST_VALUE_BYTES >> 20} MiB")


def call_count(pair: GraphPair) -> int:
    return STATEFUL_CALLS if any(op.pinned for op in pair.old.ops) else 1


def _steps(tensor: Tensor, style: Style) -> tuple[int, int]:
    assert tensor.quant
    low, high = tensor.dtype.limits
    zero = int(np.clip(tensor.quant.zero_points[0], low, high))
    reach = (high - low) // _SHARES_OF_RANGE.get(style, 1)
    is_positive = style in (Style.UNIT, Style.PIXELS) and zero < high
    return zero if is_positive else max(low, zero - reach), min(high, zero + reach)


def integer_range(tensor: Tensor, style: Style) -> tuple[int, int]:
    """Indices span the smallest table that they index. Others are 0 or 1, as masks and counts."""
    least, most = (0, 1) if tensor.dtype is DType.BOOL else tensor.dtype.limits
    if tensor.dtype.bits == 8 and tensor.dtype.is_integer and tensor.rank > 2:
        low, high = least, most  # An image.
    else:
        uses = list(_integer_uses(tensor, through_arithmetic=style is Style.WIDE))
        rows = [count for op, index in uses for count in _rows_indexed(op, index)]
        is_data = not any(_steers(op, index) for op, index in uses)
        is_wide = style is Style.WIDE and is_data
        low, high = (-_WIDEST, _WIDEST) if is_wide else (0, max(min(rows, default=2) - 1, 0))
    low = min(1, high) if style is Style.UNIT else low
    return max(low, least), 0 if style is Style.SMALL else min(high, most)


def _integer_uses(tensor: Tensor, through_arithmetic: bool) -> Iterator[tuple[Op, int]]:
    """Each operator that reads it or an integer made from it, with the operand's position."""
    aliases, seen = [tensor], {tensor}
    for alias in aliases:
        for op in alias.readers:
            yield from ((op, index) for index, t in enumerate(op.inputs) if t is alias)
            is_alias = op.kind is Kind.CAST or (spec_of(op).reshapes and op.input is alias)
            results = [t for t in op.outputs if t.dtype.is_integer and not t.quant]
            if is_alias or (through_arithmetic and op.kind is not Kind.SHAPE):
                aliases += [result for result in results if result not in seen]
                seen.update(results)


def _steers(op: Op, index: int) -> bool:
    """Whether the operand is an index, a size or a count, where a wild value does harm."""
    spec = spec_of(op)
    is_understood = spec.elementwise or spec.copies or spec.reduces or op.kind is Kind.CAST
    return not (is_understood and (spec.data is None or index in spec.data))


def _rows_indexed(op: Op, index: int) -> tuple[int, ...]:
    if op.kind is Kind.GATHER and index == 1:
        return dims.hints(op.input.shape[op.options["axis"] :][:1])
    if op.kind is Kind.EMBEDDING_LOOKUP and index == 0:
        return dims.hints(op.inputs[-1].shape[:1])
    return ()
