"""Circle's own operators in built-in ones, for .tflite files and for verification on LiteRT."""

import numpy as np

from tflopt.ir import Array, Kind, Op, Tensor, dims
from tflopt.ops import kinds_where
from tflopt.passes.norms.simplify import inverse_root, mean_square
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

EXPAND_CIRCLE_OPS = "expand_circle_ops"
EXPANDABLE = kinds_where(lambda spec: spec.circle_only)

_SAFE_EPSILON = 0.99e-5
"""x * scale - mean * scale is faster than centring x, but cancels where a smaller epsilon lets
the scale of a flat channel grow large."""

declare(
    EXPAND_CIRCLE_OPS,
    "Spells out INSTANCE_NORM, RMS_NORM and ROPE. It runs unasked when OUT is a .tflite file.",
    named_only=True,
)


@rule(EXPAND_CIRCLE_OPS, on=Kind.INSTANCE_NORM, fused=True, effect=Effect.ROUNDING)
def expand_instance_norm(op: Op, b: Builder) -> Tensor:
    """Rank 4 has its channels last, and rank 3 has them at axis 1."""
    x, gamma, beta = (_as_float(tensor, b) for tensor in op.inputs)
    if x.rank not in (3, 4):
        raise Refusal("INSTANCE_NORM takes rank 3 or 4")
    axes = (1, 2) if x.rank == 4 else (2,)
    gamma, beta = (b.reshape(t, (t.elements, 1)[: 5 - x.rank]) for t in (gamma, beta))
    mean, epsilon = b.reduce(Kind.MEAN, x, axes), op.options["epsilon"]
    if beta.scalar != 0 and epsilon >= _SAFE_EPSILON:
        variance = b.reduce(Kind.MEAN, b.op(Kind.SQUARED_DIFFERENCE, x, mean), axes)
        scale = _times(inverse_root(b, variance, epsilon), gamma, b)
        y = b.add(b.mul(x, scale), b.sub(beta, b.mul(mean, scale)))
    else:
        centred = b.sub(x, mean)
        scale = _times(inverse_root(b, mean_square(b, centred, axes), epsilon), gamma, b)
        y = b.mul(centred, scale)
        y = y if beta.scalar == 0 else b.add(y, beta)
    return _as_result(b.activate(y, op.activation), op, b)


@rule(EXPAND_CIRCLE_OPS, on=Kind.RMS_NORM, effect=Effect.ROUNDING)
def expand_rms_norm(op: Op, b: Builder) -> Tensor:
    """Over the last axis."""
    x, gamma = (_as_float(tensor, b) for tensor in op.inputs)
    factor = inverse_root(b, mean_square(b, x, [x.rank - 1]), op.options["epsilon"])
    return _as_result(_times(b.mul(x, factor), gamma, b), op, b)


@rule(EXPAND_CIRCLE_OPS, on=Kind.ROPE, effect=Effect.ROUNDING)
def expand_rope(op: Op, b: Builder) -> Tensor:
    """x * cos + (-second half, first half) * sin."""
    if op.options["mode"] != "GPT_NEOX":
        raise Refusal("no runtime defines ROPE in GPT-J mode")
    x, sin, cos = (_as_float(tensor, b) for tensor in op.inputs)
    require_one_row(sin, x)
    require_one_row(cos, x)
    width = dims.fixed(x.shape[-1])
    if width % 2:
        raise Refusal("ROPE needs two equal halves")
    first, second = (b.slice_axis(x, -1, r) for r in (range(width // 2), range(width // 2, width)))
    table = sin.constant
    if table and not table.quant:  # It can hold the sign.
        sin = b.constant(table.with_real(table.real * half_signs(width)))
    else:
        second = b.op(Kind.NEG, second)
    rotated = b.concat([second, first], -1)
    return _as_result(b.add(b.mul(x, cos), b.mul(rotated, sin)), op, b)


def require_one_row(table: Tensor, x: Tensor) -> None:
    if table.shape[-1:] != x.shape[-1:] or any(size != 1 for size in table.shape[:-1]):
        raise Refusal("onert's ROPE applies the first row of its tables to every position")


def half_signs(width: int) -> Array:
    """-1 for the first half of the positions and 1 for the second."""
    return np.where(np.arange(width) < width // 2, np.float32(-1), np.float32(1))


def _times(x: Tensor, gamma: Tensor, b: Builder) -> Tensor:
    return x if gamma.scalar == 1 else b.mul(x, gamma)


def _as_float(tensor: Tensor, b: Builder) -> Tensor:
    if not tensor.quant:
        return tensor
    constant = tensor.constant
    return b.constant(constant.real) if constant else b.op(Kind.DEQUANTIZE, tensor)


def _as_result(result: Tensor, op: Op, b: Builder) -> Tensor:
    return b.op(Kind.QUANTIZE, result, like=op.output) if op.output.quant else result
