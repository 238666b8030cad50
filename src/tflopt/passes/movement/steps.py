"""Rearrangements of many axes, in two transposes of a rank that all kernels take."""

from functools import cache
from itertools import permutations

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.perms import Perm, permute
from tflopt.ir.views import View
from tflopt.passes.movement.moves import MOVES, if_cheaper, safe_rank, sources_of
from tflopt.rewrite import Builder, Stage, rule
from tflopt.rewrite.rules import Replacement

_MOST_AXES = 6


@rule("remove_unnecessary_transpose", on=Kind.TRANSPOSE, stage=Stage.LOWER)
def transpose_twice(op: Op, b: Builder) -> Replacement:
    """Three transposes that together need a high rank, as in unfolding patches, become two."""
    if _transposes_before(op.output) < 3:
        return None
    for source, view in reversed(list(sources_of(op.output))):
        is_high = safe_rank(b) < len(view.factors) <= _MOST_AXES
        if is_high and (order := _halfway(view.perm, safe_rank(b))):
            middle = View.transposing(view.factors, order)
            x = b.view(source, middle._replace(shape=permute(*middle.order)), safe_rank(b))
            if cheaper := if_cheaper(b, {op.output: b.view(x, middle.to(view), safe_rank(b))}):
                return cheaper
    return None


def _transposes_before(x: Tensor) -> int:
    count = 0
    while count < 3 and (op := x.made_by(*MOVES)):
        count, x = count + (op.kind is Kind.TRANSPOSE), op.input
    return count


@cache
def _halfway(goal: Perm, max_rank: int) -> Perm | None:
    """An order one small TRANSPOSE from both ends. Copies are long if the last axis stays last."""

    def rank(perm: Perm) -> int:
        return len(View.transposing((2,) * len(perm), perm).factors)

    orders = sorted(permutations(range(len(goal))), key=lambda order: order[-1] != goal[-1])
    near = (o for o in orders if max(rank(o), rank(tuple(map(o.index, goal)))) <= max_rank)
    return next(near, None)
