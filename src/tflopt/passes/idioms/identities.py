"""Elementwise operators that cancel, or that their reader does not need."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.passes.affine.chains import require_smooth_readers
from tflopt.rewrite import Builder, Effect, declare, rule
from tflopt.rewrite.match import operand_orders, same_type, with_constant

declare("simplify_arithmetic", "Cancels signs, roots and differences against what follows them.")
declare("simplify_logic", "Drops logic and selections whose outcome is known.")

_DEEPEST_SUM = 4


@rule("simplify_arithmetic", on=Kind.ADD, effect=Effect.ROUNDING)
def drop_straight_through(op: Op, b: Builder) -> Tensor | None:
    """x + (q - x), which lets gradients past a quantizer in training, is q."""
    for x, other in operand_orders(op):
        difference = other.made_by(Kind.SUB)
        # With a constant x the sum is there for the sake of its rounding.
        if difference and difference.inputs[1] is x and not x.is_constant:
            q = difference.input
            if q.dtype is DType.FLOAT32 and q.shape == op.output.shape:
                require_smooth_readers(op.output)
                return q
    return None


@rule("simplify_arithmetic", on=(Kind.ADD, Kind.SUB), fused=True)
def absorb_negation(op: Op, b: Builder) -> Tensor | None:
    """a + -b is a - b, and a - -b is a + b."""
    for first, second in operand_orders(op):
        negation = second.made_by(Kind.NEG)
        if negation and second.dtype is DType.FLOAT32 and not first.is_constant:
            opposite = Kind.SUB if op.kind is Kind.ADD else Kind.ADD
            return b.op(opposite, first, negation.input, activation=op.activation)
    return None


@rule("simplify_arithmetic", on=(Kind.ABS, Kind.SQUARE, Kind.MUL))
def ignore_sign(op: Op, b: Builder) -> Tensor | None:
    """A magnitude or a square needs no NEG or ABS before it."""
    inner = op.input.made_by(Kind.NEG, Kind.ABS)
    if inner and op.input is op.inputs[-1] and op.input.dtype is DType.FLOAT32:
        return b.clone(op, *[inner.input] * len(op.inputs))
    return None


@rule("simplify_arithmetic", on=(Kind.SQUARE, Kind.MUL), effect=Effect.ROUNDING)
def square_root_of_squares(op: Op, b: Builder) -> Tensor | None:
    """The square of a magnitude is the sum of squares under its root."""
    root = op.input.made_by(Kind.SQRT)
    if root and _is_square(op) and _is_sum_of_squares(root.input, _DEEPEST_SUM):
        require_smooth_readers(op.output)
        return root.input
    return None


@rule("simplify_arithmetic", on=Kind.MUL, effect=Effect.ROUNDING, fused=True)
def scale_after_squaring(op: Op, b: Builder) -> Tensor | None:
    """(x * s)^2 * c is x^2 * (c * s^2), as in the box sizes of YOLO."""
    square = next(filter(None, (x.made_by(Kind.SQUARE, Kind.MUL) for x in op.inputs)), None)
    scaling = square and _is_square(square) and square.input.made_by(Kind.MUL)
    if not (square and scaling and square.output.sole_reader):
        return None
    inner, outer = with_constant(scaling), with_constant(op)
    if not (inner and outer) or inner[0].shape != square.input.shape:
        return None
    (x, scale), (_, factors) = inner, outer
    # A small scale may be there to keep the square in range.
    if not 1 <= abs(scale.uniform or 0) <= 16:
        return None
    require_smooth_readers(op.output)
    squared = b.clone(square, *[x] * len(square.inputs))
    return b.clone(op, squared, factors.scaled(float(scale.real.flat[0]) ** 2, 0))


def _is_square(op: Op) -> bool:
    is_product = op.kind in (Kind.SQUARE, Kind.MUL) and op.input is op.inputs[-1]
    return is_product and op.output.dtype is DType.FLOAT32


def _is_sum_of_squares(x: Tensor, depth: int) -> bool:
    if constant := x.constant:
        return bool((constant.real >= 0).all())
    op = x.made_by(Kind.SQUARE, Kind.MUL, Kind.ADD, Kind.SUM, Kind.MEAN)
    if not op or op.kind in (Kind.SQUARE, Kind.MUL):
        return op is not None and _is_square(op)
    terms = op.inputs if op.kind is Kind.ADD else [op.input]
    return depth > 0 and all(_is_sum_of_squares(term, depth - 1) for term in terms)


@rule("simplify_arithmetic", on=Kind.ARG_MAX, effect=Effect.ROUNDING)
def rank_logits(op: Op, b: Builder) -> Tensor | None:
    """The most probable class has the largest logit."""
    softmax = op.input.made_by(Kind.SOFTMAX, Kind.LOG_SOFTMAX)
    if not softmax or op.input.dtype is not DType.FLOAT32 or softmax.options.get("beta", 1) <= 0:
        return None
    is_same_axis = op.axes(1, op.input.rank) == (op.input.rank - 1,)
    return b.clone(op, softmax.input, op.inputs[1]) if is_same_axis else None


@rule("simplify_logic", on=(Kind.LOGICAL_AND, Kind.LOGICAL_OR))
def drop_neutral_logic(op: Op, b: Builder) -> Tensor | None:
    """x and x, x and true, x or x and x or false are x."""
    for x, other in operand_orders(op):
        is_neutral = other is x or other.scalar == (op.kind is Kind.LOGICAL_AND)
        if is_neutral and x.shape == op.output.shape:
            return x
    return None


@rule("simplify_logic", on=(Kind.SELECT, Kind.SELECT_V2))
def simplify_selection(op: Op, b: Builder) -> Tensor | None:
    """A uniform condition picks one side, and a negated one swaps the sides."""
    condition, chosen, other = op.inputs
    if negation := condition.made_by(Kind.LOGICAL_NOT):
        return b.clone(op, negation.input, other, chosen, shape=op.output.shape)
    if (outcome := condition.scalar) is None:
        return None
    side = chosen if outcome else other
    return side if side.shape == op.output.shape and same_type(side, op.output) else None
