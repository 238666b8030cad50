"""Brings operators down to a rank that a back end takes."""

from collections.abc import Iterator, Sequence

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.perms import Perm, permute
from tflopt.ir.views import View
from tflopt.ops.axes import KINDS_WITH_AXES
from tflopt.passes.layout.flexible import Flexible
from tflopt.passes.movement.moves import view_of
from tflopt.rewrite import Builder, Refusal, Stage, declare, rule

declare("lower_rank", "Brings operators down to --max-rank.", named_only=True)


@rule("lower_rank", on=(Kind.TRANSPOSE, *KINDS_WITH_AXES), fused=True, stage=Stage.LOWER)
def lower_to_limit(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Merges axes that are treated alike, drops those of size 1, and transposes in steps."""
    return with_rank_at_most(op, b, b.session.settings.limits.max_rank)


def with_rank_at_most(op: Op, b: Builder, max_rank: int) -> Sequence[Tensor] | None:
    """The operator between RESHAPEs, or None if its rank is low enough or cannot be changed."""
    if all(tensor.rank <= max_rank for tensor in op.inputs + op.outputs):
        return None
    if op.kind is Kind.TRANSPOSE:
        view = view_of(op)
        return [_transposed_in_steps(b, op.input, view, max_rank)] if view else None
    flexible = Flexible.of(op)
    if flexible is None:
        return None
    way = flexible.frame.flattened(max_rank)
    if len(way.roles) > max_rank:
        raise Refusal(f"{op.type_name} tells more than {max_rank} axes apart")
    return flexible.rebuild_alone(b, way)


def _transposed_in_steps(b: Builder, x: Tensor, view: View, max_rank: int) -> Tensor:
    if len(view.factors) <= max_rank:
        return b.view(x, view, max_rank)
    if max_rank < 3:
        raise Refusal(f"the permutation needs more than {max_rank} axes")
    held = View.reshaping(x.shape)
    for order in _orders(view.perm, max_rank):
        wanted = View.transposing(view.factors, order)
        step = held.to(wanted)
        x, held = b.view(x, step._replace(shape=permute(step.factors, step.perm)), max_rank), wanted
    return b.reshape(x, view.shape)


def _orders(goal: Perm, max_rank: int) -> Iterator[Perm]:
    """Orders of the axes that end in `goal`, each one small TRANSPOSE from the one before."""

    def is_near(start: Perm, end: Perm) -> bool:
        return len(View.transposing((2,) * len(end), [*map(start.index, end)]).factors) <= max_rank

    order, done = tuple(range(len(goal))), 0
    while not is_near(order, goal):
        # Moving one more axis to the end takes rank 3, so there is always a next step.
        steps = {
            count: (*(axis for axis in order if axis not in goal[:count]), *goal[:count])
            for count in range(done + 1, len(goal))
        }
        done = max(count for count, step in steps.items() if is_near(order, step))
        yield (order := steps[done])
    yield goal
