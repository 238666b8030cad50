"""Runs of transposes and runs of reshapes."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.perms import compose
from tflopt.ops import kinds_where
from tflopt.rewrite import Builder, declare, rule
from tflopt.rewrite.match import only_moves

RESHAPES = kinds_where(lambda spec: spec.reshapes)

declare("remove_redundant_transpose", "Merges TRANSPOSEs in a row, and drops those that cancel.")
declare("remove_redundant_reshape", "Merges RESHAPE, SQUEEZE and EXPAND_DIMS in a row.")


@rule("remove_redundant_transpose", on=Kind.TRANSPOSE)
def merge_transposes(op: Op, b: Builder) -> Tensor | None:
    """Two transposes in a row are one, or none."""
    if inner := op.input.made_by(Kind.TRANSPOSE):
        return b.transpose(inner.input, compose(inner.perm, op.perm))
    return None


@rule("remove_redundant_reshape", on=RESHAPES)
def merge_reshapes(op: Op, b: Builder) -> Tensor | None:
    """Only the last reshape of a run matters."""
    inner = op.input.made_by(*RESHAPES)
    if not inner or not only_moves(inner):
        return None
    if op.kind is Kind.RESHAPE and op.output.shape != inner.input.shape:
        return b.clone(op, inner.input, *op.inputs[1:], shape=op.output.shape)
    return b.reshape(inner.input, op.output.shape)
