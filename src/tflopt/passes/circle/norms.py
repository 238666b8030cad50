"""Spelled-out normalizations become Circle's INSTANCE_NORM and RMS_NORM."""

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Shape, Tensor, dims
from tflopt.passes.circle.expand import EXPAND_CIRCLE_OPS
from tflopt.passes.norms.formula import ROOTS, Norm, norms_at, unbranched
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.rewrite.match import with_constant

for _name, _summary in {
    "fuse_instnorm": "Turns a spelled-out instance normalization into Circle's INSTANCE_NORM.",
    "fuse_rmsnorm": "Turns a spelled-out RMS normalization into Circle's RMS_NORM.",
    "fuse_mul_with_rmsnorm": "Moves a MUL by a constant into the scale of the RMS_NORM before it.",
}.items():
    declare(_name, _summary, named_only=True, inverse=[EXPAND_CIRCLE_OPS])

_INSTANCE_AXES = {4: ((1, 2), 3), 3: ((2,), 1)}
"""For each rank that INSTANCE_NORM takes, the axes that it reduces, and that of its channels."""


@rule("fuse_instnorm", on=ROOTS, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_instance_norm(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """Over height and width, or over the last of three axes, with any scale and shift."""
    return _instance_norm([norm for norm in norms_at(op) if norm.is_rounding], b)


@rule("fuse_instnorm", on=ROOTS, effect=Effect.LOSSY, stage=Stage.RECOGNIZE)
def fuse_instance_norm_with_late_epsilon(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """An epsilon above 1e-6 that is added after the root moves under it, squared."""
    return _instance_norm([norm for norm in norms_at(op) if not norm.is_rounding], b)


@rule("fuse_rmsnorm", on=ROOTS, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_rms_norm(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """x / sqrt(mean(x * x) + epsilon), over the last axis only."""
    norm = next(iter(norms_at(op)), None)
    if norm is None or norm.centres or not norm.is_rounding or norm.shift.any():
        return None
    x, last = norm.x, norm.x.rank - 1
    if not _same_axes(x.shape, norm.axes, (last,)):
        raise Refusal("RMS_NORM normalizes the last axis only")
    if x.rank not in (3, 4):
        raise Refusal("RMS_NORM takes rank 3 or 4")
    if (scale := _per_channel(norm.scale, x.shape, last)) is None:
        raise Refusal("the scale varies along another axis than the last")
    y = b.op(Kind.RMS_NORM, x, Constant.of(scale, DType.FLOAT32), epsilon=norm.epsilon)
    return {norm.result: b.activate(y, norm.activation)}


@rule("fuse_mul_with_rmsnorm", on=Kind.MUL, fused=True, effect=Effect.ROUNDING)
def fuse_rms_scale(op: Op, b: Builder) -> Tensor | None:
    """The two scales multiply."""
    x, factor = with_constant(op) or (None, None)
    norm = x.made_by(Kind.RMS_NORM) if x else None
    if not (x and factor and norm) or x.dtype is not DType.FLOAT32 or op.output.shape != x.shape:
        return None
    vector = _per_channel(factor.with_rank(x.rank).real, x.shape, x.rank - 1)
    if vector is None:
        raise Refusal("the constant varies along another axis than the last")
    scale = Constant.of(norm.inputs[1].require_constant().real.reshape(-1) * vector, DType.FLOAT32)
    return b.activate(b.clone(norm, norm.input, scale), op.activation)


def _instance_norm(norms: list[Norm], b: Builder) -> dict[Tensor, Tensor] | None:
    for norm in reversed(unbranched(norms)):
        x, result, axes = norm.x, norm.result, norm.axes
        if not norm.centres:
            return None
        if x.rank == 5 and x.shape[4] == 1:  # A group norm with one channel in each group.
            x, result = norm.reshaped(x.shape[:4], b)
            axes = tuple(axis for axis in axes if axis != 4)
        reduced, channel = _INSTANCE_AXES.get(x.rank, (None, 0))
        if reduced is None or not _same_axes(x.shape, axes, reduced):
            raise Refusal("INSTANCE_NORM does not normalize these axes")
        scale, shift = (_per_channel(a, x.shape, channel) for a in (norm.scale, norm.shift))
        if scale is not None and shift is not None:
            parameters = (Constant.of(values, DType.FLOAT32) for values in (scale, shift))
            y = b.op(
                Kind.INSTANCE_NORM, x, *parameters, epsilon=norm.epsilon, activation=norm.activation
            )
            return {result: b.reshape(y, result.shape)}
    return None


def _same_axes(shape: Shape, first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """To reduce an axis of size 1 or not makes no difference."""
    return all(size == 1 or (a in first) == (a in second) for a, size in enumerate(shape))


def _per_channel(values: Array, shape: Shape, axis: int) -> Array | None:
    """One value for each position along an axis, unless they vary along another."""
    if values.size != values.shape[axis]:
        return None
    return np.broadcast_to(values.reshape(-1), dims.fixed(shape[axis]))
