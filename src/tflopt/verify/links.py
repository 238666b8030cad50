"""A tensor of the candidate that should hold the values of one of the original."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from tflopt.ir import Array, DType, Tensor
from tflopt.ir.perms import invert
from tflopt.runtime.child import RunError

Views = tuple[tuple[str, tuple[int, ...]], ...]

_VIEWS: dict[str, Callable[[Array, tuple[int, ...]], Array]] = {
    "transpose": np.transpose,
    "reshape": np.reshape,
    "channels": lambda values, kept: values.take(kept, -1),
}


@dataclass(frozen=True)
class Link:
    old: Tensor
    new: Tensor
    views: Views = ()
    """As in `Origin`."""

    @property
    def keeps_type(self) -> bool:
        return (self.old.dtype, self.old.quant) == (self.new.dtype, self.new.quant)

    @property
    def _was_stepped(self) -> bool:
        return self.old.quant is not None and not self.old.quant.per_axis

    @property
    def dequantizes(self) -> bool:
        return self._was_stepped and self.new.dtype is DType.FLOAT32

    @property
    def coarser(self) -> Tensor:
        """The tensor in whose units the two are compared."""
        # The conversion to the old output, with its rounding and its clamp, is now the caller's.
        is_stripped = self._was_stepped and self.old.is_output and not self.keeps_type
        return self.old if self.dequantizes or is_stripped else self.new

    def in_units(self, values: Array) -> Array:
        """Values of `new`. Only an output may go beyond the range that it had."""
        if self.coarser is self.new or not self.old.quant:
            return values
        real = self.new.quant.dequantize(values) if self.new.quant else values
        steps = self.old.quant.steps(real)
        return np.asarray(np.clip(steps, *self.old.dtype.limits) if self.old.is_output else steps)

    def to_new(self, values: Array) -> Array:
        for how, argument in self.views:
            values = _VIEWS[how](values, argument)
        return _converted(values, self.old, self.new)

    def to_old(self, values: Array) -> Array:
        """For an input or an output, whose views are all transposes."""
        for _, perm in reversed(self.views):
            values = values.transpose(invert(perm))
        return _converted(values, self.new, self.old)


def as_new(links: Iterable[Link], values: Mapping[Tensor, Array]) -> dict[Tensor, Array]:
    """The original's values as the candidate takes them."""
    try:
        return {link.new: link.to_new(values[link.old]) for link in links}
    except (ValueError, IndexError) as error:
        raise RunError(f"a tensor does not fit its recorded layout: {error}") from error


def has_values(tensor: Tensor) -> bool:
    """Whether its values can be read from an interpreter and handed to another."""
    is_plain = tensor.dtype.numpy is not None and (tensor.dtype.bits or 0) >= 8
    return (is_plain or tensor.dtype is DType.STRING) and not (tensor.is_variable or tensor.opaque)


def _converted(values: Array, source: Tensor, target: Tensor) -> Array:
    if (source.dtype, source.quant) == (target.dtype, target.quant):
        return values
    real = source.quant.dequantize(values) if source.quant else values
    if target.quant:
        return target.quant.quantize(real, target.dtype)
    return np.asarray(real, target.dtype.numpy)
