"""Operators in numpy, for folding constants and for following sizes through shape arithmetic."""

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, DType, Op, dims
from tflopt.ops import shapes
from tflopt.ops.operands import axis_option, pairs, reduced_axes, split_axis
from tflopt.ops.slices import index_of
from tflopt.ops.spec import Evaluator, ShapeRule


def _static(rule: ShapeRule, op: Op) -> tuple[int, ...]:
    return tuple(map(dims.fixed, rule(op)[0]))


def applying(function: Callable[..., Array]) -> Evaluator:
    return lambda op, *operands: function(*operands)


def reducing(function: Callable[..., Array]) -> Evaluator:
    def evaluate(op: Op, x: Array, axes: Array) -> Array:
        return function(x, axis=reduced_axes(op), keepdims=op.options["keep_dims"])

    return evaluate


def reshaping(rule: ShapeRule) -> Evaluator:
    return lambda op, x, *rest: x.reshape(_static(rule, op))


def dividing(function: Callable[[Array, Array], Array]) -> Evaluator:
    def evaluate(op: Op, top: Array, bottom: Array) -> Array:
        if not op.input.dtype.is_float and np.any(bottom == 0):
            raise Refusal("it divides by zero")
        return function(top, bottom)

    return evaluate


def divide(top: Array, bottom: Array) -> Array:
    if top.dtype.kind == "f":
        return np.asarray(top / bottom)
    if top.dtype == object or bottom.dtype == object:
        raise Refusal("a dynamic size may be of either sign")
    return np.asarray((top - np.fmod(top, bottom)) // bottom)  # Integers round towards zero.


def floor_divide(top: Array, bottom: Array) -> Array:
    """The kernel floors the quotient in double precision."""
    if top.dtype.kind == "f":
        return np.asarray(np.floor(top.astype(np.float64) / bottom))
    return np.asarray(top // bottom)


def cast(op: Op, x: Array) -> Array:
    target = op.output.dtype
    if x.dtype == object:
        return x
    if x.dtype.kind == "f" and target.is_integer:
        low, high = target.limits
        if not np.all((x > low - 1) & (x < high)):
            raise Refusal("the cast overflows, which kernels treat differently")
    if x.dtype.kind == "c" or (target.bits or 0) < 8 or target is DType.BFLOAT16:
        raise Refusal("numpy does not cast these types as the kernel does")
    return x.astype(target.numpy)


def transpose(op: Op, x: Array, perm: Array) -> Array:
    return x.transpose(op.perm)


def sliced(op: Op, x: Array, *bounds: Array) -> Array:
    if not all(dims.is_static(bound.ravel().tolist()) for bound in bounds):
        raise Refusal("the slice's bounds are dynamic")
    return np.asarray(x[index_of(op)], x.dtype)  # type: ignore[index]


def concatenation(op: Op, *parts: Array) -> Array:
    return np.concatenate(parts, op.options["axis"])


def pack(op: Op, *parts: Array) -> Array:
    return np.stack(parts, op.options["axis"])


def unpack(op: Op, x: Array) -> list[Array]:
    return list(np.moveaxis(x, op.options["axis"], 0))


def splitting(rule: ShapeRule, data: int) -> Evaluator:
    def evaluate(op: Op, *operands: Array) -> list[Array]:
        axis = split_axis(op)
        ends = list(accumulate(dims.fixed(shape[axis]) for shape in rule(op)))
        return np.split(operands[data], ends[:-1], axis)

    return evaluate


def gather(op: Op, table: Array, indices: Array) -> Array:
    axis, positions = axis_option(op, table.ndim), op.inputs[1].require_constant().stored
    if op.options["batch_dims"]:
        raise Refusal("numpy has no batched gather")
    if np.any((positions < 0) | (positions >= table.shape[axis])):
        raise Refusal("an index is out of range")
    return np.asarray(table.take(positions, axis), table.dtype)


def tile(op: Op, x: Array, multiples: Array) -> Array:
    return np.tile(x, op.ints(1))


def broadcast_to(op: Op, x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, _static(shapes.given_by_second, op))


def fill(op: Op, shape: Array, value: Array) -> Array:
    return np.broadcast_to(value, _static(shapes.given_by_first, op))


def reverse(op: Op, x: Array, axes: Array) -> Array:
    return np.flip(x, op.axes(1, x.ndim))


def pad(op: Op, x: Array, paddings: Array, value: Array | None = None) -> Array:
    amounts = [(dims.fixed(before), dims.fixed(after)) for before, after in pairs(op, 1)]
    zero = op.input.quant.zero_point if op.input.quant else 0
    return np.pad(x, amounts, constant_values=zero if value is None else value.item())
