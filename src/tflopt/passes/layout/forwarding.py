"""Moves one transpose or reshape past one operator."""

from collections.abc import Collection

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.views import View
from tflopt.ops import kinds_where
from tflopt.ops.axes import KINDS_WITH_AXES
from tflopt.ops.kinds import RESHAPES
from tflopt.passes.layout.flexible import Flexible
from tflopt.passes.movement.moves import if_cheaper, safe_rank, sources_of
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.rules import Replacement

declare("forward_transpose_op", "Moves a TRANSPOSE behind its reader.", named_only=True)
declare("forward_reshape_to_unaryop", "Moves a RESHAPE behind its reader.", named_only=True)
declare("fuse_transpose_with_mean", "A reduction reads a TRANSPOSE's input.", named_only=True)


@rule("forward_transpose_op", on=KINDS_WITH_AXES, fused=True, effect=Effect.ROUNDING)
def forward_transpose(op: Op, b: Builder) -> Replacement:
    """The operator runs before the TRANSPOSE, where that moves no more bytes."""
    return _forwarded(op, b, (Kind.TRANSPOSE,))


@rule("forward_reshape_to_unaryop", on=KINDS_WITH_AXES, fused=True, effect=Effect.ROUNDING)
def forward_reshape(op: Op, b: Builder) -> Replacement:
    """The operator runs before the reshape, where that takes no more operators."""
    return _forwarded(op, b, RESHAPES)


@rule("fuse_transpose_with_mean", on=kinds_where(lambda spec: spec.reduces), effect=Effect.ROUNDING)
def reduce_before_transposing(op: Op, b: Builder) -> Replacement:
    """Only the axes that remain are transposed, if they are out of order."""
    return _forwarded(op, b, (Kind.TRANSPOSE,))


def _forwarded(op: Op, b: Builder, kinds: Collection[Kind]) -> Replacement:
    moved = next((t for t in op.inputs if t.made_by(*kinds)), None)
    flexible = Flexible.of(op) if moved else None
    if not moved or not flexible or moved not in flexible.tensors:
        return None
    source, view = _nearest_source(moved)
    rank = safe_rank(b)
    way = flexible.following(flexible.tensors.index(moved), view.inverse(source.shape), rank)
    if way is None:
        return None
    data = []
    for tensor, wanted in zip(flexible.tensors[: len(flexible.data)], way.views, strict=False):
        source, view = _nearest_source(tensor)
        data.append(b.view(source, view.then(wanted), rank))
    results = zip(op.outputs, flexible.rebuild(b, way, data), way.views[len(data) :], strict=True)
    pairs = {old: b.view(new, view.inverse(old.shape), rank) for old, new, view in results}
    if not (cheaper := if_cheaper(b, pairs, or_equal=True)):
        raise Refusal("there would be more to move")
    return cheaper


def _nearest_source(tensor: Tensor) -> tuple[Tensor, View]:
    return next(sources_of(tensor), (tensor, View.reshaping(tensor.shape)))
