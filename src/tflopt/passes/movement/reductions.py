"""Reductions in a row."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.ops.operands import reduced_axes
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.match import only_moves

declare("fuse_mean_with_mean", "Merges two reductions of one kind.")


@rule("fuse_mean_with_mean", on=(Kind.MEAN, Kind.SUM, Kind.REDUCE_PROD), effect=Effect.ROUNDING)
def merge_accumulations(op: Op, b: Builder) -> Tensor | None:
    """A mean of means is one mean over all their axes; likewise for sums and products."""
    inner = op.input.made_by(op.kind)
    if not inner:
        return None
    if op.input.quant:
        # A mean stays within its input's range, so at that scale it is only rounded.
        is_close = op.kind is Kind.MEAN and only_moves(inner) and only_moves(op)
    else:
        is_close = op.kind is not Kind.MEAN or op.input.dtype.is_float
    if not is_close:
        raise Refusal("the first result is rounded or clamped")
    return _merged(inner, op, b)


@rule(
    "fuse_mean_with_mean", on=(Kind.REDUCE_MAX, Kind.REDUCE_MIN, Kind.REDUCE_ALL, Kind.REDUCE_ANY)
)
def merge_extremes(op: Op, b: Builder) -> Tensor | None:
    """A maximum of maxima is one maximum; likewise for minima, all and any."""
    inner = op.input.made_by(op.kind)
    return _merged(inner, op, b) if inner and only_moves(inner) and only_moves(op) else None


def _merged(inner: Op, outer: Op, b: Builder) -> Tensor | None:
    if not inner.output.sole_reader:
        return None
    first = reduced_axes(inner)
    left = [a for a in range(inner.input.rank) if inner.options["keep_dims"] or a not in first]
    axes = sorted({*first, *(left[axis] for axis in reduced_axes(outer))})
    keep_dims = inner.options["keep_dims"] and outer.options["keep_dims"]
    return b.reshape(b.clone(outer, inner.input, axes, keep_dims=keep_dims), outer.output.shape)
