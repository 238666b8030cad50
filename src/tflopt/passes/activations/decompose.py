"""Activations in simpler operators. Each rule is also a plain function for other passes."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.passes.activations.gelu import CUBIC_FACTOR, TANH_FACTOR
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

for _name, _kind, _inverse in (
    ("decompose_hardswish", Kind.HARD_SWISH, ["fuse_hardswish"]),
    ("decompose_softmax", Kind.SOFTMAX, ["fuse_softmax"]),
    ("decompose_log_softmax", Kind.LOG_SOFTMAX, ["fuse_log_softmax"]),
    ("decompose_gelu", Kind.GELU, ["fuse_gelu"]),
    ("decompose_prelu", Kind.PRELU, ["fuse_prelu", "fuse_leaky_relu"]),
    ("decompose_leaky_relu", Kind.LEAKY_RELU, ["fuse_prelu", "fuse_leaky_relu"]),
):
    declare(_name, f"Spells out a float {_kind}.", named_only=True, inverse=_inverse)

_ERF_TERMS = (0.797828136, 0.036468791, -0.000124861645, -3.05810048e-05, 1.11908211e-06)
"""erf(x / sqrt(2)) is tanh(x * p(x * x)) for this polynomial p, fitted up to `_ERF_LIMIT`."""
_ERF_LIMIT = 5.5


@rule("decompose_hardswish", on=Kind.HARD_SWISH, effect=Effect.ROUNDING)
def decompose_hardswish(op: Op, b: Builder) -> Tensor:
    """x * (RELU6(x + 3) / 6)."""
    x = _float_input(op)
    return b.mul(x, b.mul(b.op(Kind.RELU6, b.add(x, 3)), 1 / 6))


@rule("decompose_softmax", on=Kind.SOFTMAX, effect=Effect.ROUNDING)
def decompose_softmax(op: Op, b: Builder) -> Tensor:
    """The maximum is taken off first, so that EXP cannot overflow."""
    shifted, beta = _less_maximum(_float_input(op), b), op.options["beta"]
    powers = b.op(Kind.EXP, shifted if beta == 1 else b.mul(shifted, beta))
    return b.op(Kind.DIV, powers, b.reduce(Kind.SUM, powers, [powers.rank - 1]))


@rule("decompose_log_softmax", on=Kind.LOG_SOFTMAX, effect=Effect.ROUNDING)
def decompose_log_softmax(op: Op, b: Builder) -> Tensor:
    """x - log(sum(exp(x))), with the maximum taken off first."""
    shifted = _less_maximum(_float_input(op), b)
    total = b.reduce(Kind.SUM, b.op(Kind.EXP, shifted), [shifted.rank - 1])
    return b.sub(shifted, b.op(Kind.LOG, total))


@rule("decompose_gelu", on=Kind.GELU, effect=Effect.ROUNDING)
def decompose_gelu(op: Op, b: Builder) -> Tensor:
    """x * (1 + tanh(polynomial)) / 2. The exact form takes more terms, and errs by under 4e-6."""
    x = bounded = _float_input(op)
    terms: tuple[float, ...] = (TANH_FACTOR, TANH_FACTOR * CUBIC_FACTOR)
    if not op.options["approximate"]:
        terms = _ERF_TERMS
        bounded = b.binary(Kind.MINIMUM, b.binary(Kind.MAXIMUM, x, -_ERF_LIMIT), _ERF_LIMIT)
    square = b.mul(bounded, bounded)
    total = b.mul(square, terms[-1])
    for term in reversed(terms[1:-1]):
        total = b.mul(b.add(total, term), square)
    tanh = b.op(Kind.TANH, b.mul(b.add(total, terms[0]), bounded))
    return b.mul(b.mul(x, 0.5), b.add(tanh, 1))


@rule("decompose_prelu", on=Kind.PRELU, effect=Effect.ROUNDING)
def decompose_prelu(op: Op, b: Builder) -> Tensor:
    """RELU(x) + slope * MINIMUM(x, 0)."""
    x = _float_input(op)
    return b.add(b.op(Kind.RELU, x), b.mul(b.binary(Kind.MINIMUM, x, 0), op.inputs[1]))


@rule("decompose_leaky_relu", on=Kind.LEAKY_RELU, effect=Effect.ROUNDING)
def decompose_leaky_relu(op: Op, b: Builder) -> Tensor:
    """The larger of x and slope * x, or the smaller for a slope above 1."""
    x, slope = _float_input(op), op.options["alpha"]
    return b.op(Kind.MAXIMUM if slope <= 1 else Kind.MINIMUM, x, b.mul(x, slope))


def _less_maximum(x: Tensor, b: Builder) -> Tensor:
    return b.sub(x, b.reduce(Kind.REDUCE_MAX, x, [x.rank - 1]))


def _float_input(op: Op) -> Tensor:
    if op.input.dtype is not DType.FLOAT32:
        raise Refusal("the parts of a quantized operator would need ranges of their own")
    return op.input
