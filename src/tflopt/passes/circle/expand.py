"""Circle's own operators in built-in ones, for .tflite files and for verification on LiteRT."""

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

EXPAND_CIRCLE_OPS = "expand_circle_ops"
EXPANDABLE = (Kind.INSTANCE_NORM, Kind.RMS_NORM, Kind.ROPE)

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
    centred = b.sub(x, b.reduce(Kind.MEAN, x, axes))
    scale = b.mul(_inverse_rms(centred, axes, op, b), gamma)
    return _as_result(b.add(b.mul(centred, scale), beta, activation=op.activation), op, b)


@rule(EXPAND_CIRCLE_OPS, on=Kind.RMS_NORM, effect=Effect.ROUNDING)
def expand_rms_norm(op: Op, b: Builder) -> Tensor:
    """Over the last axis."""
    x, gamma = (_as_float(tensor, b) for tensor in op.inputs)
    normalized = b.mul(x, _inverse_rms(x, (x.rank - 1,), op, b))
    return _as_result(normalized if gamma.scalar == 1 else b.mul(normalized, gamma), op, b)


@rule(EXPAND_CIRCLE_OPS, on=Kind.ROPE, effect=Effect.ROUNDING)
def expand_rope(op: Op, b: Builder) -> Tensor:
    """x * cos + (-second half, first half) * sin."""
    if op.options["mode"] != "GPT_NEOX":
        raise Refusal("no runtime defines ROPE in GPT-J mode")
    x, sin, cos = (_as_float(tensor, b) for tensor in op.inputs)
    width = dims.fixed(x.shape[-1])
    first, second = (b.slice_axis(x, -1, r) for r in (range(width // 2), range(width // 2, width)))
    rotated = b.concat([b.op(Kind.NEG, second), first], -1)
    return _as_result(b.add(b.mul(x, cos), b.mul(rotated, sin)), op, b)


def _inverse_rms(x: Tensor, axes: tuple[int, ...], op: Op, b: Builder) -> Tensor:
    mean_square = b.reduce(Kind.MEAN, b.op(Kind.SQUARE, x), axes)
    return b.op(Kind.RSQRT, b.add(mean_square, op.options["epsilon"]))


def _as_float(tensor: Tensor, b: Builder) -> Tensor:
    if not tensor.quant:
        return tensor
    constant = tensor.constant
    return b.constant(constant.real) if constant else b.op(Kind.DEQUANTIZE, tensor)


def _as_result(result: Tensor, op: Op, b: Builder) -> Tensor:
    return b.op(Kind.QUANTIZE, result, like=op.output) if op.output.quant else result
