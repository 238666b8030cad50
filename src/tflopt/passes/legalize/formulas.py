"""Float operators as formulas in more common ones."""

from collections.abc import Callable
from functools import reduce
from math import inf, log

import numpy as np

from tflopt.ir import Constant, DType, Kind, Op, Tensor
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Effect
from tflopt.rewrite.clamps import CLAMP_BOUNDS
from tflopt.rewrite.match import same_type

_HIGHEST_POWER = 16
_SMALLEST_NORM = 1e-6

Formula = Callable[[Op, Builder], Tensor | None]


def formula(kind: Kind, effect: Effect = Effect.ROUNDING) -> Callable[[Formula], Formula]:
    """Registers a lowering that holds for FLOAT32 operands."""

    def register(function: Formula) -> Formula:
        def in_float(op: Op, b: Builder) -> Tensor | None:
            return function(op, b) if op.input.dtype is DType.FLOAT32 else None

        lowering(kind, effect)(in_float)
        return function

    return register


@lowering(CLAMP_BOUNDS)
def clamp_by_extremes(op: Op, b: Builder) -> Tensor | None:
    """MAXIMUM and MINIMUM."""
    x = op.input
    if not same_type(x, op.output):
        return None
    for kind, bound in zip((Kind.MAXIMUM, Kind.MINIMUM), CLAMP_BOUNDS[op.kind], strict=True):
        if bound != inf:
            value = x.quant.quantize(np.array(bound), x.dtype) if x.quant else bound
            x = b.op(kind, x, Constant(np.asarray(value, x.dtype.numpy), x.dtype, x.quant))
    return x


@lowering(Kind.RELU6)
def rescale_first(op: Op, b: Builder) -> Tensor | None:
    """A RELU changes the scale, and the RELU6 then only clamps."""
    if same_type(op.input, op.output):
        return None
    return b.clone(op, b.op(Kind.RELU, op.input, like=op.output))


@lowering(Kind.ADD_N, Effect.ROUNDING)
def add_in_turn(op: Op, b: Builder) -> Tensor:
    return reduce(b.add, op.inputs)


@lowering(Kind.NEG)
def negate_by_product(op: Op, b: Builder) -> Tensor:
    return b.mul(op.input, -1)


@formula(Kind.SQUARE, Effect.EXACT)
def square_by_product(op: Op, b: Builder) -> Tensor:
    return b.mul(op.input, op.input)


@lowering(Kind.SQUARED_DIFFERENCE)
def subtract_and_square(op: Op, b: Builder) -> Tensor:
    difference = b.sub(*op.inputs)
    return b.mul(difference, difference)


@lowering(Kind.ABS)
def larger_of_both_signs(op: Op, b: Builder) -> Tensor:
    return b.op(Kind.MAXIMUM, op.input, b.op(Kind.NEG, op.input))


@formula(Kind.SIGN, Effect.EXACT)
def sign_by_comparisons(op: Op, b: Builder) -> Tensor:
    above, below = (b.binary(kind, op.input, 0) for kind in (Kind.GREATER, Kind.LESS))
    return b.sub(*(b.op(Kind.CAST, test, like=op.input) for test in (above, below)))


@formula(Kind.ARG_MIN, Effect.EXACT)
def smallest_by_largest(op: Op, b: Builder) -> Tensor:
    return b.op(Kind.ARG_MAX, b.op(Kind.NEG, op.input), op.inputs[1], **op.options)


@formula(Kind.RSQRT)
def divide_by_root(op: Op, b: Builder) -> Tensor:
    return b.op(Kind.DIV, 1.0, b.op(Kind.SQRT, op.input))


@formula(Kind.POW)
def power_by_products(op: Op, b: Builder) -> Tensor | None:
    """For an exponent that is a whole number or a half."""
    x, exponent = op.input, op.inputs[1].scalar
    if not exponent or abs(exponent) > _HIGHEST_POWER or exponent % 0.5:
        return None
    whole, half = divmod(abs(exponent), 1)
    factors = [b.op(Kind.SQRT, x)] if half else []
    for bit in range(int(whole).bit_length()):
        x = b.mul(x, x) if bit else x
        factors += [x] * (int(whole) >> bit & 1)
    power = reduce(b.mul, factors)
    return b.reshape(power if exponent > 0 else b.op(Kind.DIV, 1.0, power), op.output.shape)


@formula(Kind.POW)
def power_by_exponential(op: Op, b: Builder) -> Tensor | None:
    """For one positive base."""
    if (base := op.input.scalar or 0) <= 0:
        return None
    return b.reshape(b.op(Kind.EXP, b.mul(op.inputs[1], log(base))), op.output.shape)


@formula(Kind.POW)
def power_of_magnitude(op: Op, b: Builder) -> Tensor | None:
    """A negative base has a whole exponent, and an odd one keeps its sign."""
    x, exponent = op.inputs
    if x.is_constant:
        return None
    constant = exponent.constant
    is_odd = constant.real % 2 if constant else b.binary(Kind.FLOOR_MOD, exponent, 2)
    is_negative = b.op(Kind.CAST, b.binary(Kind.LESS, x, 0), like=x)
    sign = b.add(b.mul(b.mul(is_negative, is_odd), -2), 1)
    return b.mul(b.clone(op, b.op(Kind.ABS, x), exponent), sign)


@formula(Kind.ELU)
def elu_by_parts(op: Op, b: Builder) -> Tensor:
    below = b.sub(b.op(Kind.EXP, b.binary(Kind.MINIMUM, op.input, 0)), 1)
    return b.add(b.op(Kind.RELU, op.input), below)


@formula(Kind.SOFTMAX)
def scale_before_softmax(op: Op, b: Builder) -> Tensor | None:
    beta = op.options["beta"]
    return b.clone(op, b.mul(op.input, beta), beta=1.0) if beta != 1 else None


@formula(Kind.L2_NORMALIZATION)
def divide_by_norm(op: Op, b: Builder) -> Tensor:
    squares = b.reduce(Kind.SUM, b.op(Kind.SQUARE, op.input), [op.input.rank - 1])
    norm = b.binary(Kind.MAXIMUM, b.op(Kind.SQRT, squares), _SMALLEST_NORM)
    return b.op(Kind.DIV, op.input, norm)


@formula(Kind.L2_POOL_2D)
def root_of_mean_square(op: Op, b: Builder) -> Tensor:
    squares = b.op(Kind.SQUARE, op.input)
    return b.op(Kind.SQRT, b.op(Kind.AVERAGE_POOL_2D, squares, **op.options))


@formula(Kind.CUMSUM)
def plain_running_sum(op: Op, b: Builder) -> Tensor | None:
    """Forwards, and including each element."""
    x, (axis,) = op.input, op.axes(1, op.input.rank)
    if not (op.options["reverse"] or op.options["exclusive"]):
        return None

    def turned(tensor: Tensor) -> Tensor:
        return b.op(Kind.REVERSE_V2, tensor, [axis]) if op.options["reverse"] else tensor

    sums = b.op(Kind.CUMSUM, turned(x), axis)
    if op.options["exclusive"]:
        shifted = b.pad(sums, [(int(a == axis), 0) for a in range(x.rank)])
        sums = b.slice_axis(shifted, axis, range(x.static_shape[axis]))
    return turned(sums)
