"""Runs of transposes and runs of reshapes."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.perms import compose
from tflopt.ops.kinds import RESHAPES
from tflopt.passes.movement.moves import MOVES, if_cheaper, safe_rank, sources_of, view_of
from tflopt.rewrite import Builder, declare, rule
from tflopt.rewrite.match import only_moves
from tflopt.rewrite.rules import Replacement

declare("remove_redundant_transpose", "Merges TRANSPOSEs in a row, and drops those that cancel.")
declare("remove_redundant_reshape", "Merges RESHAPE, SQUEEZE and EXPAND_DIMS in a row.")
declare("remove_unnecessary_transpose", "Gives a run of transposes and reshapes its shortest form.")
declare(
    "remove_unnecessary_reshape",
    "Drops reshapes that change nothing or undo each other.",
    named_only=True,
)


@rule("remove_redundant_transpose", on=Kind.TRANSPOSE)
def merge_transposes(op: Op, b: Builder) -> Tensor | None:
    """Two transposes in a row are one, or none."""
    if inner := op.input.made_by(Kind.TRANSPOSE):
        return b.transpose(inner.input, compose(inner.perm, op.perm))
    return None


@rule("remove_redundant_reshape", "lower_rank", on=RESHAPES)
def merge_reshapes(op: Op, b: Builder) -> Tensor | None:
    """Only the last reshape of a run matters."""
    inner = op.input.made_by(*RESHAPES)
    if not inner or not only_moves(inner):
        return None
    if op.kind is Kind.RESHAPE and op.output.shape != inner.input.shape:
        return b.clone(op, inner.input, *op.inputs[1:], shape=op.output.shape)
    return b.reshape(inner.input, op.output.shape)


@rule("remove_unnecessary_reshape", on=RESHAPES)
def drop_idle_reshape(op: Op, b: Builder) -> Tensor | None:
    """The input already has the shape."""
    return op.input if view_of(op) and op.input.shape == op.output.shape else None


@rule("remove_unnecessary_transpose", on=MOVES)
def shorten_chain(op: Op, b: Builder) -> Replacement:
    """A run needs at most RESHAPE, TRANSPOSE, RESHAPE, and often less."""
    sources = list(sources_of(op.output))
    if all(view.keeps_order for _, view in sources):
        return None
    for source, view in reversed(sources[1:]):
        new = b.view(source, view, safe_rank(b))
        if cheaper := if_cheaper(b, {op.output: new}):
            return cheaper
    return None
