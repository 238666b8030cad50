"""Drops the transposes, reshapes and copies around a BATCH_MATMUL."""

from collections.abc import Sequence
from typing import Any

from tflopt.ir import Kind, Op, Shape, Tensor, dims
from tflopt.ops import spec_of
from tflopt.passes.affine.crossing import rearranges
from tflopt.passes.affine.maps import LONGEST_PATH
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.impact import PORTABLE_RANK
from tflopt.rewrite.match import only_moves

declare(
    "simplify_attention",
    "Moves scales into the projections, and drops the data movement around BATCH_MATMUL.",
)


@rule(
    "simplify_attention",
    "replace_non_const_fc_with_batch_matmul",
    on=Kind.BATCH_MATMUL,
    effect=Effect.ROUNDING,
)
def transpose_as_adjoint(op: Op, b: Builder) -> Tensor | None:
    """A TRANSPOSE of the last two axes is a flag of the product."""
    for index, flag in enumerate(("adj_x", "adj_y")):
        x = op.inputs[index]
        source = _before_reshape(x)
        swap = source.made_by(Kind.TRANSPOSE)
        if (
            not (swap and source.sole_reader and only_moves(swap))
            or source.shape[-2:] != x.shape[-2:]
        ):
            continue
        if swap.perm == (*range(source.rank - 2), source.rank - 1, source.rank - 2):
            operands = list(op.inputs)
            operands[index] = b.reshape(swap.input, (*x.shape[:-2], *swap.input.shape[-2:]))
            flipped: dict[str, Any] = {flag: not op.options[flag]}
            return b.clone(op, *operands, shape=op.output.shape, **flipped)
    return None


@rule("simplify_attention", on=Kind.BATCH_MATMUL, effect=Effect.ROUNDING)
def share_repeated_matrices(op: Op, b: Builder) -> Tensor | None:
    """Heads that use copies of one matrix are stacked, and multiplied by it once."""
    left, right = op.inputs
    path = _rearranging_before(right)
    copy = (path[0].input if path else right).made_by(Kind.BROADCAST_TO, Kind.TILE)
    if (
        not (copy and only_moves(copy))
        or op.options["adj_x"]
        or left.shape[:-2] != right.shape[:-2]
    ):
        return None
    full = copy.output.shape
    single = (1,) * (len(full) - copy.input.rank) + copy.input.shape
    repeated = [axis for axis, size in enumerate(single) if size != full[axis]]
    if len(repeated) != 1 or single[repeated[0]] != 1:
        return None
    # The copies stay the innermost part of one axis, all along the path.
    axis, copies, x = repeated[0], dims.fixed(full[repeated[0]]), b.reshape(copy.input, single)
    for move in path:
        if move.kind is Kind.TRANSPOSE:
            axis, x = move.perm.index(axis), b.transpose(x, move.perm)
        else:
            shape = move.output.shape
            axis = _axis_ending_like(move.input.shape, axis, shape, copies)
            x = b.reshape(x, (*shape[:axis], shape[axis] // copies, *shape[axis + 1 :]))
    if axis != right.rank - 3:
        return None
    stacked = b.reshape(left, (*x.shape[:-2], copies * left.shape[-2], left.shape[-1]))
    return b.reshape(b.clone(op, stacked, x), op.output.shape)


@rule("simplify_attention", on=Kind.BATCH_MATMUL)
def keep_batch_axes(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """The product takes the batch axes that need the fewest reshapes around it."""
    if op.input.shape[:-2] != op.inputs[1].shape[:-2] or op.input is op.inputs[1]:
        return None
    after = op.output.sole_reader
    last = after.output if after and _is_reshape(after) and after.input is op.output else op.output
    inner, outer = (*op.inputs, op.output), (*map(_before_reshape, op.inputs), last)

    def reshapes(batch: Shape) -> int:
        return sum(o.shape != batch + i.shape[-2:] for i, o in zip(inner, outer, strict=True))

    batches = [
        o.shape[:-2]
        for i, o in zip(inner, outer, strict=True)
        if o.shape[-2:] == i.shape[-2:] and o.rank <= PORTABLE_RANK
    ]
    batch = min([op.output.shape[:-2], *batches], key=reshapes)
    if batch == op.output.shape[:-2]:
        return None
    operands = (b.reshape(o, batch + i.shape[-2:]) for i, o in zip(op.inputs, outer, strict=False))
    return {last: b.reshape(b.clone(op, *operands), last.shape)}


def _is_reshape(op: Op) -> bool:
    return op.is_plain and spec_of(op).reshapes and only_moves(op)


def _before_reshape(x: Tensor) -> Tensor:
    op = x.producer
    return op.input if op and x.sole_reader and _is_reshape(op) else x


def _rearranging_before(x: Tensor) -> Sequence[Op]:
    path: list[Op] = []
    while len(path) < LONGEST_PATH and x.sole_reader and (op := x.producer):
        if not (op.is_plain and rearranges(op) and only_moves(op)):
            break
        path.insert(0, op)
        x = op.input
    return path


def _axis_ending_like(old: Shape, axis: int, new: Shape, copies: int) -> int:
    """The axis after a reshape that holds the innermost `copies` positions of an old one."""
    inside = dims.element_count(old[axis + 1 :])
    for found, size in enumerate(new):
        if dims.element_count(new[found + 1 :]) == inside and size % copies == 0:
            return found
    raise Refusal("a reshape scatters the copies")
