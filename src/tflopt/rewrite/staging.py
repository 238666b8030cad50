"""Makes operators and constants that belong to no graph until a rewrite is committed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tflopt.errors import Refusal
from tflopt.ir import ABSENT, Constant, DType, Kind, Op, Quant, Shape, Tensor, dims
from tflopt.ir.tensor import Origin
from tflopt.ops import spec_of
from tflopt.ops.effects import has_side_effects
from tflopt.ops.inference import follow_sizes
from tflopt.ops.versions import required_version

Operand = Tensor | Constant | ArrayLike | None
"""Anything but a tensor becomes a constant, and None an absent operand."""

Typed = Tensor | Constant | tuple[DType, Quant | None]
"""Something that says which type and quantization a new tensor has."""


class Staging:
    """Infers each new tensor's shape, type and quantization, and each operator's version."""

    def __init__(self, position: int = 0) -> None:
        self.position = position
        """Where in the execution order the next operator goes."""
        self.staged: list[Op] = []

    def constant(self, value: Constant | ArrayLike) -> Tensor:
        """Weights that were behind a DEQUANTIZE are put behind one again."""
        constant = value if isinstance(value, Constant) else Constant.of(value)
        literal = Tensor.holding(constant)
        return self.op(Kind.DEQUANTIZE, literal) if constant.dequantized else literal

    def tensor(self, operand: Operand) -> Tensor:
        if operand is None:
            return ABSENT
        return operand if isinstance(operand, Tensor) else self.constant(operand)

    def op(
        self,
        kind: Kind,
        *inputs: Operand,
        like: Typed | None = None,
        shape: Shape | None = None,
        **options: Any,
    ) -> Tensor:
        """An operator with one output.

        `like` gives the result's type and quantization. Arithmetic on quantized values needs it.
        `shape` is for results whose shape the operator table cannot infer.
        """
        likes, shapes = None if like is None else [like], None if shape is None else [shape]
        (output,) = self.multi_op(kind, *inputs, likes=likes, shapes=shapes, **options)
        return output

    def multi_op(
        self,
        kind: Kind,
        *inputs: Operand,
        likes: Sequence[Typed] | None = None,
        shapes: Sequence[Shape] | None = None,
        **options: Any,
    ) -> tuple[Tensor, ...]:
        op = Op(kind, tuple(map(self.tensor, inputs)))
        op.options = {**spec_of(op).options, **options}
        return self._finish(op, likes, shapes)

    def clone(
        self,
        op: Op,
        *inputs: Operand,
        like: Typed | None = None,
        shape: Shape | None = None,
        **options: Any,
    ) -> Tensor:
        """`op` on other inputs, with its options and result type unless others are given."""
        likes, shapes = None if like is None else [like], None if shape is None else [shape]
        (output,) = self.multi_clone(op, *inputs, likes=likes, shapes=shapes, **options)
        return output

    def multi_clone(
        self,
        op: Op,
        *inputs: Operand,
        likes: Sequence[Typed] | None = None,
        shapes: Sequence[Shape] | None = None,
        **options: Any,
    ) -> tuple[Tensor, ...]:
        self.position = op.position
        new = Op(op.kind, tuple(map(self.tensor, inputs)), (), {**op.options, **options})
        new.custom_code, new.custom_options = op.custom_code, op.custom_options
        new.intermediates = op.intermediates
        if op.version > required_version(op):  # It has a feature that the version table lacks.
            new.version = op.version
        return self._finish(new, likes or op.outputs, shapes)

    def stands_for(self, new: Tensor, old: Tensor, perm: Sequence[int] | None = None) -> None:
        """Tells verification that `new` holds the values of `old`, transposed or reshaped."""
        if old.origin is None or new.origin is not None:
            return
        origin: Origin = old.origin
        if perm is not None:
            origin = origin.viewed("transpose", tuple(perm))
        elif new.shape != old.shape:
            if dims.signature(new.shape).count(-1) > 1:
                return
            origin = origin.viewed("reshape", dims.signature(new.shape))
        new.origin = origin

    def stands_for_channels(self, new: Tensor, old: Tensor, channels: Sequence[int]) -> None:
        """Tells verification that `new` holds these positions along the last axis of `old`."""
        new.origin = old.origin and old.origin.viewed("channels", tuple(channels))

    def _finish(
        self, op: Op, likes: Sequence[Typed] | None, shapes: Sequence[Shape] | None
    ) -> tuple[Tensor, ...]:
        if shapes is None:
            infer = spec_of(op).shape
            if infer is None:
                raise Refusal(f"the shape of a new {op.type_name} is unknown")
            shapes = infer(op)
        types = [_type_of(like) for like in likes] if likes else [_result_type(op) for _ in shapes]
        op.outputs = tuple(
            Tensor("", dtype, _plain(shape), quant, producer=op)
            for (dtype, quant), shape in zip(types, shapes, strict=True)
        )
        op.version = max(op.version, required_version(op))
        op.pinned, op.position = has_side_effects(op), self.position
        follow_sizes(op)
        self.staged.append(op)
        return op.outputs


def _plain(shape: Shape) -> Shape:
    return tuple(int(size) if isinstance(size, np.integer) else size for size in shape)


def _type_of(like: Typed) -> tuple[DType, Quant | None]:
    dtype, quant = like if isinstance(like, tuple) else (like.dtype, like.quant)
    if quant and quant.per_axis and not isinstance(like, tuple):
        raise Refusal("a result is quantized per axis")
    return dtype, quant


def _result_type(op: Op) -> tuple[DType, Quant | None]:
    spec = spec_of(op)
    if spec.dtype is not None:
        return spec.result_type(op), None
    quants = {tensor.quant for tensor in spec.data_of(op)}
    if quants != {None} and not (spec.copies and len(quants) == 1):
        raise Refusal(f"the quantization of a new {op.type_name} is unknown")
    return _type_of(spec.data_of(op)[0])
