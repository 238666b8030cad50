"""The folder, restricted to one operator and without its limit on growth."""

import numpy as np

from tflopt.ir import Kind, Op, Tensor
from tflopt.passes.folding.constants import fold, is_foldable
from tflopt.rewrite import Builder, Effect, declare, rule
from tflopt.rewrite.match import only_moves

_SELECTIONS = {
    "fold_cast": (Kind.CAST, Effect.EXACT),
    "fold_densify": (Kind.DENSIFY, Effect.EXACT),
    "fold_dequantize": (Kind.DEQUANTIZE, Effect.EXACT),
    "fold_dwconv": (Kind.DEPTHWISE_CONV_2D, Effect.ROUNDING),
    "fold_fully_connected": (Kind.FULLY_CONNECTED, Effect.ROUNDING),
    "fold_gather": (Kind.GATHER, Effect.EXACT),
    "fold_mul": (Kind.MUL, Effect.ROUNDING),
    "fold_reshape": (Kind.RESHAPE, Effect.EXACT),
    "fold_shape": (Kind.SHAPE, Effect.EXACT),
    "fold_sparse_to_dense": (Kind.SPARSE_TO_DENSE, Effect.EXACT),
    "fold_squeeze": (Kind.SQUEEZE, Effect.EXACT),
}


def fold_at_any_size(op: Op, b: Builder) -> list[Tensor] | None:
    """A result that needs no input becomes a constant, even if the file grows."""
    return fold(op, b) if is_foldable(op) else None


for _name, (_kind, _effect) in _SELECTIONS.items():
    declare(_name, f"Computes each {_kind} whose result needs no input.", named_only=True)
    rule(_name, on=_kind, fused=True, effect=_effect)(fold_at_any_size)


@rule("fold_dequantize", on=Kind.DEQUANTIZE)
def dequantize_table(op: Op, b: Builder) -> Tensor | None:
    """GATHER from a constant table and then DEQUANTIZE is GATHER from a float table."""
    gather = op.input.made_by(Kind.GATHER)
    if gather and only_moves(gather) and (table := gather.input.constant):
        values = table.real.astype(np.float32)
        return b.op(Kind.GATHER, values, gather.inputs[1], **gather.options)
    return None
