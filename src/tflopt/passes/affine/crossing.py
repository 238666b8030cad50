"""Moves a scale and shift from one side of an operator to the other."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, Kind, Op, Shape, Tensor, dims
from tflopt.ir.perms import invert
from tflopt.ops import spec_of
from tflopt.ops.kinds import SLICES
from tflopt.ops.operands import pairs, reduced_axes
from tflopt.ops.slices import index_of, ranges_of
from tflopt.passes.affine.maps import Affine, has_elements_of
from tflopt.rewrite import Builder
from tflopt.rewrite.match import only_moves


class _Commutes(NamedTuple):
    """Which scales and shifts give the same before an operator as after it."""

    mixed_axes: Callable[[Op], Iterable[int]]
    """They must not vary along these axes of its input."""
    shift: bool = True
    negative_scale: bool = True


def _no_axes(op: Op) -> Iterable[int]:
    return ()


def _all_axes(op: Op) -> Iterable[int]:
    return range(op.input.rank)


def _spatial_axes(op: Op) -> Iterable[int]:
    return 1, 2


def _padded_axes(op: Op) -> Iterable[int]:
    return (axis for axis, amounts in enumerate(pairs(op, 1)) if amounts != (0, 0))


def _cut_axes(op: Op) -> Iterable[int]:
    ranges = ranges_of(op)
    if any(part is None for part in index_of(op)) or op.output.rank != op.input.rank:
        return _all_axes(op)
    sizes = enumerate(op.input.shape)
    return (
        a for a, size in sizes if ranges[a] is not None and ranges[a] != range(dims.fixed(size))
    )


_RECTIFIER = _Commutes(_no_axes, shift=False, negative_scale=False)
_COMMUTES = {
    **dict.fromkeys((Kind.RELU, Kind.LEAKY_RELU, Kind.PRELU, Kind.ABS), _RECTIFIER),
    **dict.fromkeys(
        (Kind.AVERAGE_POOL_2D, Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR),
        _Commutes(_spatial_axes),
    ),
    **dict.fromkeys((Kind.DEPTH_TO_SPACE, Kind.SPACE_TO_DEPTH), _Commutes(_all_axes)),
    Kind.MAX_POOL_2D: _Commutes(_spatial_axes, negative_scale=False),
    Kind.MEAN: _Commutes(reduced_axes),
    Kind.SUM: _Commutes(reduced_axes, shift=False),
    Kind.REDUCE_MAX: _Commutes(reduced_axes, negative_scale=False),
    Kind.PAD: _Commutes(_padded_axes, shift=False),
    Kind.MIRROR_PAD: _Commutes(_padded_axes),
    **dict.fromkeys(SLICES, _Commutes(_cut_axes)),
}


def rearranges(op: Op) -> bool:
    return op.kind is Kind.TRANSPOSE or spec_of(op).reshapes


def is_crossable(op: Op, x: Tensor) -> bool:
    """Whether some scales may move between `x` and the result of `op`, which reads it."""
    if not op.inputs or op.input is not x or x in op.inputs[1:] or not op.is_plain:
        return False
    if spec_of(op).copies:
        return (rearranges(op) or op.kind in _COMMUTES) and only_moves(op)
    return op.kind in _COMMUTES and not x.quant and x.dtype is op.output.dtype


def is_sum(op: Op, x: Tensor) -> bool:
    """Whether `op` adds a computed tensor to `x`, so that a shift can cross it."""
    is_term = op.kind is Kind.ADD or (op.kind is Kind.SUB and op.input is x)
    if not (is_term and op.is_plain and op.activation == "NONE") or x.quant:
        return False
    is_computed = op.input is not op.inputs[1] and not any(t.is_constant for t in op.inputs)
    return is_computed and has_elements_of(op.output, x)


def require_crosses_activation(op: Op, affine: Affine) -> None:
    if op.activation not in ("NONE", "RELU"):
        raise Refusal(f"a scale or shift cannot cross {op.activation}")
    if op.activation == "RELU":
        _require_signs(_RECTIFIER, affine, "RELU")


def moved_across(op: Op, affine: Affine, *, forward: bool) -> Affine:
    """The same map on the other side of a crossable operator."""
    source, target = (op.input, op.output) if forward else (op.output, op.input)
    if op.kind is Kind.TRANSPOSE:
        return affine.rearranged(
            lambda part: part.transpose(op.perm if forward else invert(op.perm))
        )
    if spec_of(op).reshapes:
        return reshaped(affine, source.shape, target.shape)
    commutes = _COMMUTES[op.kind]
    require_crosses_activation(op, affine)
    _require_signs(commutes, affine, op.type_name)
    if not affine.axes:
        return affine.rearranged(lambda part: part.reshape((1,) * target.rank))
    mixed = tuple(commutes.mixed_axes(op))
    dropped = mixed if spec_of(op).reduces and source.rank != target.rank else ()
    if not forward:
        affine = affine.rearranged(lambda part: np.expand_dims(part, dropped))
    is_broadcast = op.kind is Kind.PRELU and source.shape != target.shape
    if affine.axes.intersection(mixed) or is_broadcast or affine.scale.ndim != op.input.rank:
        raise Refusal(f"the constant varies along an axis that {op.type_name} changes")
    return affine.rearranged(lambda part: part.squeeze(dropped)) if forward else affine


def replayed(op: Op, old: Tensor, new: Tensor, b: Builder) -> Tensor:
    """A crossed operator with one operand replaced."""
    operands = (new if tensor is old else tensor for tensor in op.inputs)
    return b.clone(op, *operands, like=new, shape=op.output.shape)


def reshaped(affine: Affine, old: Shape, new: Shape) -> Affine:
    return affine if old == new else affine.rearranged(lambda part: _reshaped(part, old, new))


def _reshaped(values: Array, old: Shape, new: Shape) -> Array:
    """Spreads the values over the fewest axes that hold the same elements in both shapes."""
    varying = [axis for axis, size in enumerate(values.shape) if size > 1]
    if not varying:
        return values.reshape((1,) * len(new))
    cuts = {dims.element_count(new[axis:]): axis for axis in range(len(new) + 1)}
    shared = {
        axis: cuts[count]
        for axis in range(len(old) + 1)
        if (count := dims.element_count(old[axis:])) in cuts
    }
    first = max((axis for axis in shared if axis <= varying[0]), default=None)
    if first is None:
        raise Refusal("a size is dynamic")
    last = min(axis for axis in shared if axis > varying[-1])
    start, stop = shared[first], shared[last]
    sizes = [dims.fixed(size) for size in old[first:last]]
    spread = np.broadcast_to(values.reshape(values.shape[first:last]), sizes)
    return spread.reshape([dims.fixed(n) if start <= a < stop else 1 for a, n in enumerate(new)])


def _require_signs(commutes: _Commutes, affine: Affine, name: str) -> None:
    if affine.shifts and not commutes.shift:
        raise Refusal(f"a shift cannot cross {name}")
    if not commutes.negative_scale and np.any(affine.scale < 0):
        raise Refusal(f"a negative scale cannot cross {name}")
