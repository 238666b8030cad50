"""Writes a normalization with the fewest passes over its data."""

from collections.abc import Iterable
from math import prod

import numpy as np

from tflopt.ir import Array, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.passes.norms.formula import ROOTS, Norm, norms_at, unbranched
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.clamps import representable
from tflopt.rewrite.impact import Impact
from tflopt.rewrite.match import operand_orders
from tflopt.rewrite.polynomial import uniform

declare("simplify_normalization", "Gives layer, group, instance and RMS norm their cheapest form.")


@rule("simplify_normalization", on=ROOTS, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def shorten_normalization(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """Centres once and scales once. A scale along a normalized axis stays a MUL of its own."""
    norms = unbranched(norms_at(op))
    if not norms or not op.graph:
        return None
    if _is_grouped(norms[0]):
        return _normalize_groups(next(filter(_is_grouped, reversed(norms))), b)
    norm = next((n for n in reversed(norms) if _scales_statistic(n)), norms[0])
    x, scale = norm.x, norm.scale
    axes = [axis for axis in norm.axes if x.shape[axis] != 1] or norm.axes
    centred = b.sub(x, b.reduce(Kind.MEAN, x, axes)) if norm.centres else x
    factor = _inverse_deviation(b, mean_square(b, centred, axes), norm)
    if _scales_statistic(norm):
        y = b.mul(centred, _times(b, factor, scale, norm))
    else:
        y = _times(b, b.mul(centred, factor), scale, norm)
    pairs = {norm.result: _finish(b, y, norm.shift, norm)}
    impact = Impact(op.graph, pairs, b.staged)
    saved = _passes(impact.removed, x) - _passes(impact.added, x)
    # Between equal forms that centre, the one with more operators can be the faster.
    is_shorter = not norm.centres and len(impact.added) < len(impact.removed)
    return pairs if saved > 0 or (saved == 0 and is_shorter) else None


@rule("simplify_normalization", on=Kind.ADD, fused=True, effect=Effect.ROUNDING)
def drop_negligible_correction(op: Op, b: Builder) -> Tensor | None:
    """A quantized variance loses a correction whose whole range is less than half a step."""
    for corrected, epsilon in operand_orders(op) if op.output.quant else ():
        sub = corrected.made_by(Kind.SUB, fused=True) if epsilon.is_constant else None
        if sub is None or sub.activation not in ("NONE", "RELU"):
            continue
        variance, correction = sub.inputs
        if not (variance.made_by(Kind.MEAN) and variance.quant and corrected.quant):
            continue
        half_step = min(variance.quant.scale, corrected.quant.scale) / 2
        (low, high), (lowest, highest) = representable(variance), representable(corrected)
        is_kept = low >= max(lowest, 0) - half_step and high <= highest + half_step
        if is_kept and max(map(abs, representable(correction))) <= half_step:
            return b.clone(op, variance, epsilon)
    return None


def mean_square(b: Builder, x: Tensor, axes: Iterable[int]) -> Tensor:
    """XNNPACK runs the two operators as one pass."""
    return b.reduce(Kind.MEAN, b.mul(x, x), list(axes))


def inverse_root(b: Builder, variance: Tensor, epsilon: float) -> Tensor:
    return b.op(Kind.RSQRT, b.add(variance, epsilon) if epsilon else variance)


def _inverse_deviation(b: Builder, variance: Tensor, norm: Norm) -> Tensor:
    if norm.late_epsilon:
        return b.op(Kind.DIV, 1.0, b.add(b.op(Kind.SQRT, variance), norm.late_epsilon))
    return inverse_root(b, variance, norm.epsilon)


def _is_grouped(norm: Norm) -> bool:
    """Whether the last two axes are groups and their channels, and positions are reduced too."""
    last, sizes = norm.x.rank - 1, dims.hints(norm.x.shape)
    if last not in norm.axes or last - 1 in norm.axes or not dims.is_static(norm.x.shape[-2:]):
        return False
    is_per_channel = all(a.size == prod(a.shape[-2:]) for a in (norm.scale, norm.shift))
    has_positions = any(norm.x.shape[axis] != 1 for axis in norm.axes[:-1])
    return is_per_channel and has_positions and sizes[-2] > 1


def _normalize_groups(norm: Norm, b: Builder) -> dict[Tensor, Tensor]:
    """Kernels are slow on a short last axis, so only the statistics are split into groups."""
    groups, width = map(dims.fixed, norm.x.shape[-2:])
    x, result = norm.reshaped((*norm.x.shape[:-2], groups * width), b)
    axes = norm.axes[:-1]

    def pooled(statistic: Tensor) -> Tensor:
        rows = dims.element_count(statistic.shape[:-1])
        return b.reduce(Kind.MEAN, b.reshape(statistic, (rows, groups, width)), [2])

    def spread(statistic: Tensor, factors: Array) -> Tensor:
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        factors = np.broadcast_to(factors, (factors.shape[0], width))
        return b.reshape(b.mul(statistic, norm.reader.stored(factors)), shape)

    scale = norm.scale.reshape(norm.scale.shape[-2:])
    shift = np.broadcast_to(norm.shift, (*norm.shift.shape[:-2], groups, width)).reshape(-1)
    centred = x
    if norm.centres:
        mean = b.reduce(Kind.MEAN, x, axes)
        centred = b.sub(x, spread(pooled(mean), np.ones((1, 1))) if width > 1 else mean)
    variance = mean_square(b, centred, axes)
    if width > 1:
        factor = spread(_inverse_deviation(b, pooled(variance), norm), scale)
    else:
        factor = _times(b, _inverse_deviation(b, variance, norm), scale.reshape(-1), norm)
    y = _finish(b, b.mul(centred, factor), shift, norm)
    return {result: b.reshape(y, result.shape)}


def _scales_statistic(norm: Norm) -> bool:
    return all(norm.scale.shape[axis] == 1 for axis in norm.axes)


def _times(b: Builder, x: Tensor, scale: Array, norm: Norm) -> Tensor:
    return x if uniform(scale) == 1 else b.mul(x, norm.reader.stored(scale))


def _finish(b: Builder, y: Tensor, shift: Array, norm: Norm) -> Tensor:
    return b.activate(b.add(y, norm.reader.stored(shift)) if shift.any() else y, norm.activation)


def _passes(ops: Iterable[Op], x: Tensor) -> float:
    """How often the operators go over data of the size of x."""
    count = 0.0
    for op in ops:
        is_square = op.kind is Kind.SQUARE or (op.kind is Kind.MUL and op.input is op.inputs[1])
        reads_data = any(tensor.shape == x.shape for tensor in op.inputs)
        if op.output.is_constant or spec_of(op).reshapes or is_square:
            continue
        if reads_data:
            count += 1.5 if op.kind in (Kind.DIV, Kind.POW) else 1
        elif op.output.shape == x.shape:
            count += 1.5  # A scale that is mixed into the statistic cannot move to the next layer.
    return count
