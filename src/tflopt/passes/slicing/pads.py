"""Pads in their plainest form."""

from typing import NamedTuple

import numpy as np

from tflopt.ir import Constant, DType, Kind, Op, Tensor, dims
from tflopt.ir.perms import permute
from tflopt.ops import spec_of
from tflopt.ops.operands import pairs
from tflopt.ops.windows import windows_of
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.clamps import representable
from tflopt.rewrite.match import only_moves

declare("fuse_pad", "Merges pads in a row, and turns a pad before a window into SAME padding.")
declare("substitute_padv2_to_pad", "Turns PADV2 into PAD where zeros give the same result.")
declare("narrow_paddings", "Stores the int64 amounts of a pad as int32, which delegates need.")

PADS = (Kind.PAD, Kind.PADV2)

_NEVER_NEGATIVE = (Kind.RELU, Kind.RELU6, Kind.RELU_0_TO_1, Kind.ABS, Kind.LOGISTIC)
_FURTHEST_LOOK = 8


class Padding(NamedTuple):
    amounts: tuple[tuple[int, int], ...]
    value: float

    @classmethod
    def of(cls, pad: Op) -> "Padding":
        """Refuses a pad that is computed, crops or changes the quantization."""
        amounts = tuple((dims.fixed(before), dims.fixed(after)) for before, after in pairs(pad, 1))
        value = fill.scalar if (fill := pad.optional(2)) else 0
        if value is None or np.min(amounts, initial=0) < 0 or not only_moves(pad):
            raise Refusal("the pad does more than add a fixed value")
        return cls(amounts, value)

    @property
    def is_spatial(self) -> bool:
        return len(self.amounts) == 4 and self.amounts[0] == self.amounts[3] == (0, 0)


def never_wins_a_maximum(pad: Op) -> bool:
    """Whether none of the data can be below the value that it is padded with."""
    value = Padding.of(pad).value
    lowest = max(representable(pad.input)[0], float(np.finfo(np.float32).min))
    return value <= float(np.float32(lowest)) or (value <= 0 and _is_never_negative(pad.input))


def _is_never_negative(tensor: Tensor) -> bool:
    for _ in range(_FURTHEST_LOOK):
        op = tensor.producer
        if op is None or not op.is_plain:
            break
        spec = spec_of(op)
        is_clamped = spec.fuses_activation and op.activation in ("RELU", "RELU6")
        if op.kind in _NEVER_NEGATIVE or (is_clamped and (tensor.dtype.is_float or tensor.quant)):
            return True
        if not (spec.copies and len(spec.data_of(op)) == 1 and only_moves(op)):
            break
        (tensor,) = spec.data_of(op)
    return False


@rule("fuse_pad", on=PADS)
def merge_pads(op: Op, b: Builder) -> Tensor | None:
    """Two pads with the same value are one."""
    inner = op.input.made_by(*PADS)
    if not inner:
        return None
    first, second = Padding.of(inner), Padding.of(op)
    if first.value != second.value:
        return None
    amounts = Constant.of(np.add(first.amounts, second.amounts), DType.INT32)
    return b.clone(op, inner.input, amounts, *op.inputs[2:])


@rule("substitute_padv2_to_pad", on=Kind.PADV2)
def pad_with_zeros(op: Op, b: Builder) -> Tensor | None:
    """A PADV2 with the value 0 is a PAD."""
    fill = op.optional(2)
    if fill and fill.scalar == 0 and only_moves(op):
        return b.op(Kind.PAD, *op.inputs[:2], shape=op.output.shape)
    return None


@rule("substitute_padv2_to_pad", on=Kind.MAX_POOL_2D, fused=True)
def pool_over_zeros(op: Op, b: Builder) -> Tensor | None:
    """Zeros do as well as a negative value, if each window holds data that is not negative."""
    transpose = op.input.made_by(Kind.TRANSPOSE)
    pad = (transpose or op).input.made_by(Kind.PADV2)
    if not (pad and pad.output.sole_reader and op.input.sole_reader):
        return None
    perm, (amounts, value) = transpose.perm if transpose else range(4), Padding.of(pad)
    seen = Padding(permute(amounts, perm), value)
    if not (seen.is_spatial and value < 0 and _is_never_negative(pad.input)):
        return None
    for axis, window in enumerate(windows_of(op), 1):
        if max(np.add(seen.amounts[axis], window.pads(op.input.shape[axis]))) >= window.size:
            raise Refusal("a window holds nothing but padding")
    return b.clone(op, b.transpose(b.pad(pad.input, amounts), perm))


@rule("narrow_paddings", on=(*PADS, Kind.MIRROR_PAD))
def narrow_amounts(op: Op, b: Builder) -> Tensor | None:
    """Constant int64 amounts become int32."""
    amounts = op.inputs[1].constant
    if not amounts or amounts.dtype is not DType.INT64:
        return None
    return b.clone(op, op.input, Constant.of(amounts.stored, DType.INT32), *op.inputs[2:])
