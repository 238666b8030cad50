"""Operators that provably return their input. Equal shapes alone are no proof."""

from collections.abc import Callable

import numpy as np

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.ir.perms import is_identity
from tflopt.ops import spec_of
from tflopt.ops.kinds import RESHAPES, SLICES, SPLITS
from tflopt.ops.operands import reduced_axes
from tflopt.ops.slices import takes_everything
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.match import operand_orders, same_type

declare("remove_noop", "Drops operators that provably change nothing.")


def _always(op: Op) -> bool:
    return True


def _gathers_in_order(op: Op) -> bool:
    indices = op.inputs[1].require_constant().stored
    in_order = indices.ndim == 1 and np.array_equal(indices, np.arange(indices.size))
    return in_order and not op.options["batch_dims"]


def _pools_one_element(op: Op) -> bool:
    return all(op.options[name] == 1 for name in ("filter_height", "filter_width"))


# What must hold, besides the result having the data's shape, type and quantization.
_PROOFS: dict[Kind, Callable[[Op], bool]] = {
    **dict.fromkeys(RESHAPES, _always),
    **dict.fromkeys(
        (Kind.CAST, Kind.QUANTIZE, Kind.TILE, Kind.BROADCAST_TO, Kind.DEPTH_TO_SPACE), _always
    ),
    **dict.fromkeys((Kind.SPACE_TO_DEPTH, Kind.RESIZE_NEAREST_NEIGHBOR), _always),
    **dict.fromkeys((Kind.PAD, Kind.PADV2, Kind.MIRROR_PAD), lambda op: not any(op.ints(1))),
    **dict.fromkeys(SLICES, takes_everything),
    **dict.fromkeys(SPLITS, lambda op: len(op.outputs) == 1),
    **dict.fromkeys((Kind.CONCATENATION, Kind.ADD_N), lambda op: len(op.inputs) == 1),
    **dict.fromkeys((Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D), _pools_one_element),
    **dict.fromkeys(
        (Kind.MEAN, Kind.SUM, Kind.REDUCE_MAX, Kind.REDUCE_MIN, Kind.REDUCE_PROD),
        lambda op: all(op.input.shape[axis] == 1 for axis in reduced_axes(op)),
    ),
    Kind.RESIZE_BILINEAR: _always,
    Kind.TRANSPOSE: lambda op: is_identity(op.perm),
    Kind.GATHER: _gathers_in_order,
    Kind.REVERSE_V2: lambda op: all(op.input.shape[a] == 1 for a in op.axes(1, op.input.rank)),
}

_NEUTRAL = {Kind.ADD: 0, Kind.SUB: 0, Kind.MUL: 1, Kind.DIV: 1, Kind.POW: 1}


def _could_stand_for(x: Tensor, op: Op) -> bool:
    return x.shape == op.output.shape and same_type(x, op.output)


@rule("remove_noop", on=_PROOFS)
def drop_identity(op: Op, b: Builder) -> Tensor | None:
    """The operator hands each element on to the same place."""
    x = spec_of(op).data_of(op)[0]
    return x if _could_stand_for(x, op) and _PROOFS[op.kind](op) else None


@rule("remove_noop", on=_NEUTRAL, fused=True)
def drop_neutral_arithmetic(op: Op, b: Builder) -> Tensor | None:
    """x + 0, x - 0, x * 1, x / 1 and x ** 1 are x, unless the constant broadcasts it."""
    for x, other in operand_orders(op):
        if _could_stand_for(x, op) and other.scalar == _NEUTRAL[op.kind]:
            if op.activation != "NONE" and not x.dtype.is_float:
                raise Refusal("an integer clamp is slower on its own")
            return b.activate(x, op.activation)
    return None


@rule("remove_noop", on=(Kind.NEG, Kind.LOGICAL_NOT))
def drop_double_negation(op: Op, b: Builder) -> Tensor | None:
    """-(-x) and not not x are x."""
    inner = op.input.made_by(op.kind)
    return inner.input if inner and not op.input.quant else None


@rule("remove_noop", "remove_unnecessary_cast", on=Kind.CAST)
def skip_lossless_cast(op: Op, b: Builder) -> Tensor | None:
    """A CAST that loses nothing need not come before another."""
    inner = op.input.made_by(Kind.CAST)
    if not inner or any(tensor.quant for tensor in (inner.input, op.input, op.output)):
        return None
    first, middle, last = inner.input.dtype, op.input.dtype, op.output.dtype
    if not _holds(middle, first):
        return None
    if last is first:
        return inner.input
    # An integer that is too large wraps around, and a float that is too large does not.
    if middle.is_float and not (first.is_float or last.is_float or _holds(last, first)):
        return None
    if DType.FLOAT16 in (first, last):
        raise Refusal("kernels cast FLOAT16 to and from few types")
    return b.op(Kind.CAST, inner.input, like=op.output)


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether each value of the one type is exactly a value of the other."""
    if not (wide.numpy and narrow.numpy) or not (wide.is_float or wide.is_integer):
        return False
    is_wider = (wide.bits or 0) > (narrow.bits or 0) >= 8 or narrow is DType.BOOL
    return wide is narrow or (is_wider and np.can_cast(narrow.numpy, wide.numpy))


def _declare_selection(kind: Kind, summary: str, *more: Kind) -> None:
    name = f"remove_unnecessary_{kind.lower()}"
    declare(name, summary, named_only=True)
    if kind in _NEUTRAL:
        rule(name, on=kind, fused=True)(drop_neutral_arithmetic)
    else:
        rule(name, on=(kind, *more))(drop_identity)


_declare_selection(Kind.ADD, "Drops x + 0.")
_declare_selection(Kind.MUL, "Drops x * 1.")
_declare_selection(Kind.DIV, "Drops x / 1.")
_declare_selection(Kind.CAST, "Drops a CAST to the same type, and a lossless one before another.")
_declare_selection(Kind.SLICE, "Drops a SLICE that takes everything.")
_declare_selection(Kind.STRIDED_SLICE, "Drops a STRIDED_SLICE that takes everything, in order.")
_declare_selection(Kind.SPLIT, "Drops a SPLIT or SPLIT_V into one piece.", Kind.SPLIT_V)
