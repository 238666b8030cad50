"""Short ways to stage common operators."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Constant, Dim, Kind, Tensor, dims
from tflopt.ir.perms import is_identity
from tflopt.ir.views import View
from tflopt.ops import spec_of
from tflopt.ops.versions import required_version
from tflopt.rewrite.staging import Operand, Staging, Typed


class Shorthands(Staging):
    """They skip no-ops, and rearrange constants directly."""

    def transpose(self, x: Tensor, perm: Sequence[int]) -> Tensor:
        if is_identity(perm):
            return x
        if constant := x.constant:
            return self.constant(constant.transpose(perm))
        return self.op(Kind.TRANSPOSE, x, [int(axis) for axis in perm])

    def reshape(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        """At most one size may be dynamic."""
        if tuple(shape) == x.shape:
            return x
        if constant := x.constant:
            return self.constant(constant.reshape([dims.fixed(size) for size in shape]))
        return self.copy(x, shape)

    def view(self, x: Tensor, view: View, max_rank: int = 4) -> Tensor:
        """The fewest operators. A TRANSPOSE exceeds `max_rank` only if the view needs that."""
        if view == View.reshaping(x.shape):
            return x
        if constant := x.constant:
            return self.constant(constant.viewed(view))
        shape, perm = view.spelled(x.shape, max_rank)
        if view.keeps_order and dims.signature(shape).count(-1) > 1:
            # No constant shape leaves two sizes open, but a TRANSPOSE may do the same.
            shape, perm = x.shape, view.as_perm(x.shape) or tuple(range(x.rank))
        return self.reshape(self.transpose(self.reshape(x, shape), perm), view.shape)

    def copy(self, x: Tensor, shape: Sequence[Dim] | None = None) -> Tensor:
        """A RESHAPE, even one that changes nothing."""
        sizes = [int(size) for size in dims.signature(x.shape if shape is None else tuple(shape))]
        if sizes.count(-1) > 1 or (-1 in sizes and 0 in sizes):
            raise Refusal("a constant shape can leave only one size open")
        return self.op(Kind.RESHAPE, x, sizes)

    def slice(self, x: Tensor, ranges: Sequence[range | None]) -> Tensor:
        """Takes a range of positions from each axis; None takes all of it."""
        taken = [
            None if isinstance(size, int) and part == range(size) else part
            for part, size in zip(ranges, x.shape, strict=True)
        ]
        if all(part is None for part in taken):
            return x
        if any(part is not None and len(part) == 0 for part in taken):
            raise Refusal("the slice is empty")
        if constant := x.constant:
            for axis, part in enumerate(taken):
                constant = constant if part is None else constant.take(part, axis)
            return self.constant(constant)
        begin = [part[0] if part else 0 for part in taken]
        steps = [part.step if part and len(part) > 1 else 1 for part in taken]
        if set(steps) == {1}:
            whole = dims.signature(x.shape)
            sizes = [len(part) if part else size for part, size in zip(taken, whole, strict=True)]
            return self.op(Kind.SLICE, x, begin, sizes)
        end = [p[-1] + (1 if s > 0 else -1) if p else -1 for p, s in zip(taken, steps, strict=True)]
        open_ends = sum(1 << axis for axis, stop in enumerate(end) if stop < 0)
        return self.op(Kind.STRIDED_SLICE, x, begin, end, steps, end_mask=open_ends)

    def slice_axis(self, x: Tensor, axis: int, positions: range) -> Tensor:
        return self.slice(x, [positions if a == axis % x.rank else None for a in range(x.rank)])

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return parts[0] if len(parts) == 1 else self.op(Kind.CONCATENATION, *parts, axis=axis)

    def pad(self, x: Tensor, amounts: Sequence[tuple[int, int]]) -> Tensor:
        """With zeros."""
        paddings = np.array(amounts, np.int32)
        return self.op(Kind.PAD, x, paddings) if paddings.any() else x

    def add(self, x: Tensor, y: Operand, **options: Any) -> Tensor:
        return self.binary(Kind.ADD, x, y, **options)

    def sub(self, x: Tensor, y: Operand, **options: Any) -> Tensor:
        return self.binary(Kind.SUB, x, y, **options)

    def mul(self, x: Tensor, y: Operand, **options: Any) -> Tensor:
        return self.binary(Kind.MUL, x, y, **options)

    def binary(self, kind: Kind, x: Tensor, y: Operand, **options: Any) -> Tensor:
        """Plain numbers take the type of `x`."""
        if not isinstance(y, Tensor | Constant | None):
            if x.quant:
                raise Refusal("a constant for quantized arithmetic needs a scale")
            y = Constant.of(y, x.dtype)
        return self.op(kind, x, y, **options)

    def reduce(self, kind: Kind, x: Tensor, axes: Sequence[int], **options: Any) -> Tensor:
        """Keeps the reduced axes unless told otherwise."""
        return self.op(kind, x, [int(axis) for axis in axes], **{"keep_dims": True, **options})

    def activate(self, x: Tensor, activation: str, like: Typed | None = None) -> Tensor:
        """Applies a clamp. It is fused into the operator that made `x`, if that was just staged."""
        if activation == "NONE":
            return x
        op = x.producer
        is_newest = op is not None and self.staged[-1:] == [op]
        if op and is_newest and spec_of(op).fuses_activation and op.activation == "NONE":
            is_plain_integer = x.dtype.is_integer and not x.quant  # Micro ignores their clamps.
            if like is None and not is_plain_integer:
                op.options = {**op.options, "activation": activation}
                op.version = max(op.version, required_version(op))
                return x
        return self.op(Kind[activation], x, like=like or x)
