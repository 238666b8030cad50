"""The inputs on which two models are compared: seeded ones, or the user's own."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from math import prod
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from tflopt.errors import InputError
from tflopt.ir import Array, Dim, DType, Kind, Model, Symbol, Tensor, dims
from tflopt.ops import spec_of
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Kernels
from tflopt.verify.interface import GraphPair, describe
from tflopt.verify.links import Link, has_values
from tflopt.verify.runner import MOST_VALUE_BYTES, Values

STATEFUL_CALLS = 3


class Style(Enum):
    SIGNED = auto()
    UNIT = auto()
    PIXELS = auto()
    SMALL = auto()
    WIDE = auto()
    """Enough to reach the clamps at 6."""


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
    is_first: bool = False
    """The first seeded sample also gets values that are made up inside the graph."""
    kernels: tuple[Kernels, ...] = tuple(Kernels)


def seeded(tensor: Tensor, shape: Sequence[int], style: Style, rng: np.random.Generator) -> Array:
    dtype = tensor.dtype
    if dtype is DType.STRING:
        return np.full(shape, b"some text")
    if dtype.is_integer and tensor.quant:
        return np.asarray(rng.integers(*_steps(tensor, style), shape, dtype.numpy, endpoint=True))
    if dtype.is_integer or dtype is DType.BOOL:
        is_image = dtype.bits == 8 and dtype.is_integer and tensor.rank > 2
        high = min(dtype.limits[1], 255) if is_image else _highest_index(tensor)
        low = min(1, high) if style is Style.UNIT else 0
        high = 0 if style is Style.SMALL else high
        return np.asarray(rng.integers(low, high, shape, dtype.numpy, endpoint=True))
    if style in _DEVIATIONS:
        values = rng.standard_normal(shape, np.float32) * _DEVIATIONS[style]
    else:
        values = rng.random(shape, np.float32) * (255 if style is Style.PIXELS else 1)
    return np.asarray(values, dtype.numpy)


def seeded_sample(pair: GraphPair, sizes: Sizes, style: Style) -> Sample:
    """Draws what the candidate takes, because its inputs may be coarser or have fixed sizes."""
    require_room(pair.new.inputs, sizes)
    rng = np.random.default_rng(style.value)
    calls = []
    for _ in range(_call_count(pair)):
        values = {}
        for link in pair.inputs:
            old, new = link.old, link.new
            source = old if old.quant and not new.quant else new
            value = seeded(source, sizes.shape_of(new), style, rng)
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


def read_inputs(path: Path, model: Model) -> dict[Tensor, Array]:
    """Arrays are named after input tensors, or after a signature's inputs."""
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
    except (OSError, ValueError, TypeError, EOFError, BadZipFile) as error:
        reason = getattr(error, "strerror", "it is not what numpy.savez writes for plain arrays")
        raise InputError(f"cannot read {path} as an .npz file: {reason}") from error
    names = model.named("inputs")
    known = dict.fromkeys(name for name, _ in names)
    if unknown := [name for name in arrays if name not in known]:
        raise InputError(f"{path}: there is no input '{unknown[0]}'; there are {', '.join(known)}")
    return {tensor: _fitted(arrays[name], tensor, path) for name, tensor in names if name in arrays}


def given_samples(pair: GraphPair, given: Mapping[Tensor, Array]) -> Iterator[Sample]:
    """Inputs that the user left out are seeded. A stateful model takes samples as its calls."""
    own = {tensor: given[tensor] for tensor in pair.old.inputs if tensor in given}
    if not own:
        return
    rest = seeded_sample(pair, Sizes(), Style.SIGNED).calls[0]
    links = {link.old: link for link in pair.inputs}
    calls = []
    for index in range(max(_call_count(pair), *map(len, own.values()))):
        values = {t: np.asarray(stack[index % len(stack)]) for t, stack in own.items()}
        # Both models must see the same values, although the candidate's input may be coarser.
        coarse = {t: links[t].to_old(links[t].to_new(v)) for t, v in values.items()}
        calls.append(rest | coarse)
    yield from [Sample(calls)] if _call_count(pair) > 1 else (Sample([call]) for call in calls)


def _fitted(array: Array, tensor: Tensor, path: Path) -> Array:
    """A stack of samples in the input's own type."""
    stack = array if array.ndim > tensor.rank and tensor.ranked else array[None]
    sizes = zip(dims.signature(tensor.shape), stack.shape[1:], strict=False)
    fits = stack.ndim == tensor.rank + 1 and all(want in (-1, size) for want, size in sizes)
    kinds = "SU" if tensor.dtype is DType.STRING else "biu" + "f" * _takes_reals(tensor)
    if (tensor.ranked and not fits) or not len(stack) or array.dtype.kind not in kinds:
        found = f"{array.dtype}{list(array.shape)}"
        raise InputError(f"{path}: '{tensor.name}' takes {describe(tensor)}, and not {found}")
    if tensor.quant and array.dtype.kind == "f":
        return tensor.quant.quantize(stack, tensor.dtype)
    return stack.astype(tensor.dtype.numpy) if tensor.dtype.numpy else stack


def _takes_reals(tensor: Tensor) -> bool:
    return tensor.dtype.is_float or tensor.quant is not None


def _call_count(pair: GraphPair) -> int:
    return STATEFUL_CALLS if any(op.pinned for op in pair.old.ops) else 1


def _steps(tensor: Tensor, style: Style) -> tuple[int, int]:
    assert tensor.quant
    low, high = tensor.dtype.limits
    zero = int(np.clip(tensor.quant.zero_points[0], low, high))
    reach = (high - low) // _SHARES_OF_RANGE.get(style, 1)
    is_positive = style in (Style.UNIT, Style.PIXELS) and zero < high
    return zero if is_positive else max(low, zero - reach), min(high, zero + reach)


def _highest_index(tensor: Tensor) -> int:
    """The last row of the smallest table that it indexes, or else 1."""
    rows: list[Dim] = []
    aliases = [tensor]
    for alias in aliases:
        for op in alias.readers:
            if op.kind is Kind.CAST or (spec_of(op).reshapes and op.input is alias):
                aliases += op.outputs
            elif op.kind is Kind.GATHER and op.optional(1) is alias:
                rows += op.input.shape[op.options["axis"] :][:1]
            elif op.kind is Kind.EMBEDDING_LOOKUP and op.input is alias:
                rows += op.inputs[-1].shape[:1]
    highest = min((dims.hint(count) - 1 for count in rows), default=1)
    return max(0, min(highest, 1 if tensor.dtype is DType.BOOL else tensor.dtype.limits[1]))
