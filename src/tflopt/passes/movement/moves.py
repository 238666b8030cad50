"""Reshapes and transposes as views, and what they cost."""

from collections.abc import Collection, Iterator, Mapping

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ir.views import View
from tflopt.ops.kinds import RESHAPES
from tflopt.rewrite import Builder, Refusal
from tflopt.rewrite.impact import PORTABLE_RANK, Impact
from tflopt.rewrite.match import only_moves

MOVES = (Kind.TRANSPOSE, *RESHAPES)

_LONGEST_CHAIN = 8


def view_of(op: Op | None) -> View | None:
    """What an operator does to its input, if that is only to rearrange it."""
    if op is None or op.kind not in MOVES or not op.is_plain or not only_moves(op):
        return None
    x, shape = op.input, op.output.shape
    if 0 in shape or (x.quant and x.quant.per_axis):
        return None
    if op.kind is Kind.TRANSPOSE:
        return View.transposing(x.shape, op.perm) if op.inputs[1].constant else None
    is_known = dims.element_count(shape) == dims.element_count(x.shape)
    return View.reshaping(shape) if is_known else None


def sources_of(tensor: Tensor) -> Iterator[tuple[Tensor, View]]:
    """The tensors that reshapes and transposes turn into this one, nearest first, and how."""
    view = View.reshaping(tensor.shape)
    for _ in range(_LONGEST_CHAIN):
        op = tensor.producer
        if op is None or (step := view_of(op)) is None:
            return
        try:
            tensor, view = op.input, step.then(view)
        except Refusal:
            return
        yield tensor, view


def safe_rank(b: Builder) -> int:
    """The highest rank that a rewrite may bring in."""
    return min(b.session.settings.limits.max_rank, PORTABLE_RANK)


def transposed_rank(ops: Collection[Op]) -> int:
    return max((op.input.rank for op in ops if op.kind is Kind.TRANSPOSE), default=0)


def if_cheaper(
    b: Builder, pairs: Mapping[Tensor, Tensor], or_equal: bool = False
) -> Mapping[Tensor, Tensor] | None:
    """The replacement, if it moves fewer bytes, or as many with fewer operators.

    Every layout rule lowers this one cost, so none can undo another.
    """
    graph = next(iter(pairs)).graph
    assert graph
    impact = Impact(graph, pairs, b.staged)
    after, before = _cost(impact.added), _cost(impact.removed)
    if after > before or (after == before and not or_equal):
        return None
    if transposed_rank(impact.added) > max(transposed_rank(impact.removed), safe_rank(b)):
        raise Refusal("a TRANSPOSE would need a higher rank")
    return pairs


def _cost(ops: Collection[Op]) -> tuple[int, int]:
    moves = [op for op in ops if op.kind in MOVES]
    copies = [op for op in moves if op.kind is Kind.TRANSPOSE and not _keeps_order(op)]
    return sum(op.output.nbytes for op in copies), len(moves)


def _keeps_order(op: Op) -> bool:
    view = view_of(op)
    return view is not None and view.keeps_order
