"""PRELU, LEAKY_RELU and HARD_SWISH, from any operators that compute them."""

from collections.abc import Iterator

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Quant, Tensor
from tflopt.passes.activations.pieces import BENDS, Piece, functions_at
from tflopt.passes.activations.steps import require_rounding_only
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.rewrite.algebra import X
from tflopt.rewrite.polynomial import Poly, uniform
from tflopt.rewrite.rules import RuleOptions

declare("fuse_leaky_relu", "Turns a spelled-out leaky ReLU into one operator.")
declare("fuse_prelu", "Turns a spelled-out PReLU into one operator.")
declare("fuse_hardswish", "Turns a spelled-out hard swish into one operator.")

_OPTIONS = RuleOptions(effect=Effect.ROUNDING, stage=Stage.RECOGNIZE, fused=True)
_HARD_SWISH = (Poly(), X * (X + 3) * (1 / 6), X)


@rule("fuse_leaky_relu", on=BENDS, **_OPTIONS)
def fuse_leaky_relu(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """x above 0 and one slope below, by ABS, RELU, MAXIMUM or SELECT. A slope of 0 is a RELU."""
    for x, result, slopes, _ in _rectifiers(op):
        if (slope := uniform(slopes)) is not None:
            _require_rectifier(x, result, slopes, b)
            if slope == 0:
                return {result: b.op(Kind.RELU, x, like=result)}
            return {result: b.op(Kind.LEAKY_RELU, x, alpha=slope, like=result)}
    return None


@rule("fuse_prelu", on=BENDS, **_OPTIONS)
def fuse_prelu(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """The same with a slope for each channel."""
    for x, result, slopes, piece in _rectifiers(op):
        if not slopes.any():
            return None
        if not 1 <= x.rank <= 4 or x.dtype not in (DType.FLOAT32, DType.INT8, DType.UINT8):
            raise Refusal("PRELU takes float32 or 8 bits, up to rank 4")
        if x.quant and op.kind is not Kind.ABS and not b.named:
            raise Refusal("a quantized PRELU gains only where it replaces an ABS")
        slopes = np.array(slopes, ndmin=x.rank)
        if x.rank > 1 and slopes.shape[0] == 1:  # The GPU takes no batch axis, and all channels.
            slopes = np.broadcast_to(slopes[0], (*slopes.shape[1:-1], _channels(x, slopes)))
        alpha = _quantized(slopes, x.dtype) if x.quant else piece.stored(slopes)
        _require_rectifier(x, result, alpha.real, b)
        return {result: b.op(Kind.PRELU, x, alpha, like=result)}
    return None


@rule("fuse_hardswish", on=(*BENDS, Kind.ADD, Kind.SUB), **_OPTIONS)
def fuse_hard_swish(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """x * clamp(x + 3, 0, 6) / 6, or x * clamp(x / 6 + 0.5, 0, 1)."""
    if op.kind not in BENDS and op.activation == "NONE":
        return None
    for x, result, pieces in functions_at(op, (-3, 3)):
        if all(p.is_formula(p.read(result), f) for p, f in zip(pieces, _HARD_SWISH, strict=True)):
            if x.quant and (not b.named or x.dtype is DType.INT16):
                raise Refusal("a quantized HARD_SWISH is slower than its parts, or has no kernel")
            require_rounding_only(x, result, lambda v: v * np.clip(v + 3, 0, 6) / 6)
            return {result: b.op(Kind.HARD_SWISH, x, like=result)}
    return None


def _rectifiers(bend: Op) -> Iterator[tuple[Tensor, Tensor, Array, Piece]]:
    """Arguments and results, with the slopes below 0."""
    for x, result, (below, above) in functions_at(bend, (0,)):
        negative, positive = below.read(result), above.read(result)
        is_one_operator = result is bend.output and all(
            t is x or t.is_constant for t in bend.inputs
        )
        if not (negative and positive) or is_one_operator or negative.is_close(X):
            continue
        if positive.is_close(X) and negative.terms.keys() <= X.terms.keys():
            yield x, result, negative.factor_of(X), below


def _require_rectifier(x: Tensor, result: Tensor, slopes: Array, b: Builder) -> None:
    if x.quant and not (b.named or b.session.target.trades_steps_for_speed):
        raise Refusal("the integers would change, and the target gains nothing by it")
    require_rounding_only(x, result, lambda v: np.where(v >= 0, v, v * slopes))


def _channels(x: Tensor, slopes: Array) -> int:
    return size if isinstance(size := x.shape[-1], int) else int(slopes.shape[-1])


def _quantized(values: Array, dtype: DType) -> Constant:
    (lowest, highest), low, high = dtype.limits, min(values.min(), 0), max(values.max(), 0)
    scale = (high - low) / (highest - lowest)
    quant = Quant(scale, lowest + round(-low / scale))
    return Constant(quant.quantize(values, dtype), dtype, quant)
