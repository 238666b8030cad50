"""The same operator in a plainer form: another version, rank, index type or activation."""

from collections.abc import Sequence
from math import prod

import numpy as np

from tflopt.ir import Constant, Dim, DType, Kind, Op, Tensor
from tflopt.ops import kinds_where
from tflopt.ops.kinds import ELEMENTWISE
from tflopt.ops.operands import pairs
from tflopt.ops.versions import is_overstated, required_version
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Refusal

PADS = (Kind.PAD, Kind.PADV2, Kind.MIRROR_PAD)


def restated(op: Op, b: Builder, *inputs: Tensor | Constant) -> tuple[Tensor, ...]:
    """`op` on operands that hold the same values, at the version that it then needs."""
    results = b.multi_clone(op, *inputs, shapes=[tensor.shape for tensor in op.outputs])
    if is_overstated(op):
        b.staged[-1].version = required_version(b.staged[-1])
    return results


@lowering(Kind, fused=True)
def lower_version(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Converters often state a higher version than the operator needs."""
    return restated(op, b, *op.inputs) if is_overstated(op) else None


@lowering(kinds_where(lambda spec: spec.fuses_activation), fused=True)
def unfuse_activation(op: Op, b: Builder) -> Tensor | None:
    """The clamp becomes an operator of its own."""
    if op.activation == "NONE":
        return None
    plain = b.clone(op, *op.inputs, shape=op.output.shape, activation="NONE")
    return b.op(Kind[op.activation], plain, like=op.output)


@lowering((*ELEMENTWISE, Kind.SOFTMAX), fused=True)
def raise_rank(op: Op, b: Builder) -> Tensor | None:
    """With four axes, and a batch of 1, back ends agree on which axis is which."""
    if op.output.rank > 4 or all(tensor.rank == 4 for tensor in op.inputs):
        return None
    operands = [t if t.is_constant and not t.rank else _image(t, b) for t in op.inputs]
    return b.reshape(b.clone(op, *operands), op.output.shape)


@lowering(PADS)
def raise_rank_of_pad(op: Op, b: Builder) -> Tensor | None:
    """As above."""
    if op.input.rank >= 4:
        return None
    amounts = np.array([(0, 0)] * (4 - op.input.rank) + pairs(op, 1))
    if amounts.dtype == object:
        raise Refusal("the padding is dynamic")
    padded = b.clone(op, _image(op.input, b), amounts.astype(np.int32), *op.inputs[2:])
    return b.reshape(padded, op.output.shape)


def _image(x: Tensor, b: Builder) -> Tensor:
    return b.reshape(x, (1,) * (4 - x.rank) + x.shape)


@lowering(ELEMENTWISE, fused=True)
def broadcast_first(op: Op, b: Builder) -> Tensor | None:
    """Each operand but a constant scalar gets the result's shape."""
    shape = op.output.shape
    operands = [t if t.is_constant and not t.rank else spread(t, shape, b) for t in op.inputs]
    return b.clone(op, *operands) if operands != list(op.inputs) else None


def spread(x: Tensor, shape: Sequence[Dim], b: Builder) -> Tensor:
    """`x` broadcast to a static shape."""
    if x.shape == tuple(shape):
        return x
    sizes = Tensor("", x.dtype, tuple(shape)).static_shape
    if constant := x.constant:
        b.session.require_room(constant.dtype.byte_count(prod(sizes)))
        constant = constant.with_rank(len(sizes))
        for axis, size in enumerate(sizes):
            constant = constant.take(np.arange(size) % constant.shape[axis], axis)
        return b.constant(constant)
    return b.op(Kind.BROADCAST_TO, x, sizes)


@lowering((Kind.MAXIMUM, Kind.MINIMUM, Kind.LOGICAL_AND, Kind.LOGICAL_OR))
def drop_repeated_operand(op: Op, b: Builder) -> Tensor | None:
    """x op x is x."""
    return op.input if op.inputs[0] is op.inputs[1] else None


@lowering((Kind.CUMSUM, Kind.REVERSE_V2))
def move_along_width(op: Op, b: Builder) -> Tensor:
    """One axis at a time, each with the others merged on both sides of it."""
    x, shape = op.input, op.input.static_shape
    for axis in op.axes(1, x.rank):
        image = b.reshape(x, (1, prod(shape[:axis]), shape[axis], prod(shape[axis + 1 :])))
        x = b.clone(op, image, 2 if op.kind is Kind.CUMSUM else [2])
    return b.reshape(x, shape)


@lowering((Kind.LOGICAL_AND, Kind.LOGICAL_OR, Kind.EQUAL, Kind.NOT_EQUAL))
def decide_by_constant(op: Op, b: Builder) -> Tensor | None:
    """One truth value leaves the other operand, its opposite, or itself."""
    x, constant = sorted(op.inputs, key=lambda tensor: tensor.is_constant)
    if x.dtype is not DType.BOOL or constant.elements != 1:
        return None
    is_true = bool(constant.require_constant().stored.any())
    if is_true == (op.kind in (Kind.LOGICAL_AND, Kind.EQUAL)):
        return b.reshape(x, op.output.shape)
    if op.kind in (Kind.EQUAL, Kind.NOT_EQUAL):
        return b.reshape(b.op(Kind.LOGICAL_NOT, x), op.output.shape)
    return spread(constant, op.output.shape, b)
