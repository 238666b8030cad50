"""LOGISTIC, SOFTMAX and LOG_SOFTMAX, from their formulas with EXP."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.ops.operands import reduced_axes
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.algebra import Reader, X, upstream
from tflopt.rewrite.match import operand_orders

declare("fuse_logistic", "Turns a division by 1 + EXP(-x), as in SiLU, into LOGISTIC.")
declare("fuse_softmax", "Turns a spelled-out softmax over the last axis into one operator.")
declare(
    "fuse_log_softmax",
    "Turns a spelled-out log-softmax into one operator, which XNNPACK does not have.",
    named_only=True,
)


@rule("fuse_logistic", on=Kind.DIV, fused=True, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_logistic(op: Op, b: Builder) -> Tensor | None:
    """a / (1 + exp(-x)) is a * logistic(x), and exp(x) / (1 + exp(x)) is logistic(x)."""
    numerator, add = op.input, op.inputs[1].made_by(Kind.ADD)
    if add is None or op.output.dtype is not DType.FLOAT32:
        return None
    for power, one in operand_orders(add):
        if not (exp := power.made_by(Kind.EXP)) or one.scalar != 1:
            continue
        if numerator is power:
            return b.activate(b.op(Kind.LOGISTIC, exp.input), op.activation)
        y = b.op(Kind.LOGISTIC, _negated(exp.input, b))
        is_bare = numerator.scalar == 1 and y.shape == op.output.shape
        return b.activate(y if is_bare else b.mul(numerator, y), op.activation)
    return None


@rule("fuse_softmax", on=Kind.DIV, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_softmax(op: Op, b: Builder) -> Tensor | None:
    """exp(x) / sum(exp(x)), with or without the maximum taken from x first."""
    exp = op.input.made_by(Kind.EXP)
    if exp and _is_row_statistic(op.inputs[1], Kind.SUM, exp.output):
        return b.op(Kind.SOFTMAX, _without_maximum(exp.input))
    return None


@rule("fuse_log_softmax", on=Kind.SUB, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_log_softmax(op: Op, b: Builder) -> Tensor | None:
    """x - log(sum(exp(x))), with or without the maximum taken from x first."""
    log = op.inputs[1].made_by(Kind.LOG)
    total = log.input.made_by(Kind.SUM) if log else None
    exp = total.input.made_by(Kind.EXP) if total else None
    if log and exp and exp.input is op.input and _is_row_statistic(log.input, Kind.SUM, exp.output):
        return b.op(Kind.LOG_SOFTMAX, _without_maximum(op.input))
    return None


def _negated(tensor: Tensor, b: Builder) -> Tensor:
    for x in upstream(tensor):
        formula = Reader({x: X}).read(tensor)
        if formula and formula.is_close(X * -1) and x.shape == tensor.shape:
            return x
    return b.op(Kind.NEG, tensor)


def _without_maximum(logits: Tensor) -> Tensor:
    sub = logits.made_by(Kind.SUB)
    is_shifted = sub and _is_row_statistic(sub.inputs[1], Kind.REDUCE_MAX, sub.input)
    return sub.input if sub and is_shifted else logits


def _is_row_statistic(statistic: Tensor, kind: Kind, x: Tensor) -> bool:
    """Whether it is this reduction over the last axis of x, shaped to broadcast against x."""
    reshape = statistic.made_by(Kind.RESHAPE, Kind.EXPAND_DIMS)
    reduction = (reshape.input if reshape else statistic).made_by(kind)
    if not reduction or reduction.input is not x or x.dtype is not DType.FLOAT32:
        return False
    return reduced_axes(reduction) == (x.rank - 1,) and statistic.shape == (*x.shape[:-1], 1)
