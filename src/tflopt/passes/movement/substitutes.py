"""Operators that only change a shape become RESHAPE, which every back end takes."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.ops.slices import takes_everything
from tflopt.passes.movement.moves import view_of
from tflopt.rewrite import Builder, declare, rule
from tflopt.rewrite.match import only_moves

declare("substitute_transpose_to_reshape", "A TRANSPOSE of axes of size 1 becomes RESHAPE.")
declare("substitute_expand_dims_to_reshape", "EXPAND_DIMS becomes RESHAPE.")
declare("substitute_squeeze_to_reshape", "SQUEEZE becomes RESHAPE.")
declare("substitute_pack_to_reshape", "A PACK or UNPACK of one tensor becomes RESHAPE.")
declare("substitute_strided_slice_to_reshape", "A slice that keeps everything becomes RESHAPE.")


def _as_reshape(op: Op, b: Builder) -> Tensor | None:
    if not only_moves(op):
        return None
    # Folding a constant is another pass's decision: it may have other readers.
    is_same = op.input.shape == op.output.shape
    return op.input if is_same else b.copy(op.input, op.output.shape)


@rule("substitute_transpose_to_reshape", on=Kind.TRANSPOSE)
def transpose_to_reshape(op: Op, b: Builder) -> Tensor | None:
    """Moving axes of size 1 moves no element."""
    view = view_of(op)
    return _as_reshape(op, b) if view and view.keeps_order else None


@rule("substitute_expand_dims_to_reshape", on=Kind.EXPAND_DIMS)
def expand_dims_to_reshape(op: Op, b: Builder) -> Tensor | None:
    """The result's shape is known, but for at most one size."""
    return _as_reshape(op, b) if view_of(op) else None


@rule("substitute_squeeze_to_reshape", on=Kind.SQUEEZE)
def squeeze_to_reshape(op: Op, b: Builder) -> Tensor | None:
    """The result's shape is known, but for at most one size."""
    return _as_reshape(op, b) if view_of(op) else None


@rule("substitute_pack_to_reshape", on=(Kind.PACK, Kind.UNPACK))
def pack_to_reshape(op: Op, b: Builder) -> Tensor | None:
    """With one part, it only adds or drops an axis."""
    return _as_reshape(op, b) if len(op.inputs) == len(op.outputs) == 1 else None


@rule("substitute_strided_slice_to_reshape", on=Kind.STRIDED_SLICE)
def strided_slice_to_reshape(op: Op, b: Builder) -> Tensor | None:
    """It takes every element in order, and only adds or drops axes."""
    return _as_reshape(op, b) if takes_everything(op) else None
