"""A spelled-out rotary position embedding becomes Circle's ROPE."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops.kinds import SLICES
from tflopt.ops.operands import axis_option, split_axis
from tflopt.ops.slices import ranges_of
from tflopt.passes.circle.expand import EXPAND_CIRCLE_OPS, half_signs, require_one_row
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.algebra import Reader, X, downstream, upstream
from tflopt.rewrite.match import operand_orders

declare(
    "fuse_rope",
    "Turns a spelled-out rotary position embedding into Circle's ROPE.",
    named_only=True,
    inverse=[EXPAND_CIRCLE_OPS],
)


@rule("fuse_rope", on=Kind.CONCATENATION, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def fuse_rope(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """x * cos + (-second half, first half) * sin. A constant sin may hold the minus sign."""
    rotated = op.output
    if len(op.inputs) != 2 or rotated.rank != 4 or rotated.dtype is not DType.FLOAT32:
        return None
    found = _swapped_halves(op) if axis_option(op, 4) == 3 else None
    if found is None:
        return None
    x, is_negated = found
    for result in downstream(rotated):
        if not (add := result.made_by(Kind.ADD, fused=True)) or result.shape != x.shape:
            continue
        for straight, crossed in operand_orders(add):
            cos, sin = _cofactor(straight, x), _cofactor(crossed, rotated)
            if not (cos and sin):
                continue
            cos, sin = (_as_table(table, x, b) for table in (cos, sin))
            if not is_negated:
                table = sin.require_constant()
                sin = b.constant(table.with_real(table.real * half_signs(table.shape[-1])))
            return {result: b.activate(b.op(Kind.ROPE, x, sin, cos), add.activation)}
    return None


def _swapped_halves(concatenation: Op) -> tuple[Tensor, bool] | None:
    """The tensor whose halves are joined the other way round, and whether one changes sign."""
    front, back = concatenation.inputs
    for half in upstream(front):
        x = _source_of_half(half, 1)
        if x is None or x is not _source_of_half(back, 0):
            continue
        formula = Reader({half: X}).read(front)
        if formula and (formula.is_close(X) or formula.is_close(X * -1)):
            return x, not formula.is_close(X)
    return None


def _source_of_half(part: Tensor, index: int) -> Tensor | None:
    """The tensor of whose last axis this is the first half (0) or the second (1)."""
    if split := part.made_by(Kind.SPLIT):
        is_half = len(split.outputs) == 2 and split.outputs[index] is part
        return split.inputs[1] if is_half and split_axis(split) == 3 else None
    cut = part.made_by(*SLICES)
    if cut is None or cut.input.shape != (*part.shape[:-1], part.shape[-1] * 2):
        return None
    half = dims.fixed(part.shape[-1])
    whole = [range(size) if isinstance(size, int) else None for size in part.shape[:-1]]
    return (
        cut.input if ranges_of(cut) == [*whole, range(index * half, (index + 1) * half)] else None
    )


def _cofactor(product: Tensor, factor: Tensor) -> Tensor | None:
    mul = product.made_by(Kind.MUL)
    return next((b for a, b in operand_orders(mul) if a is factor), None) if mul else None


def _as_table(table: Tensor, x: Tensor, b: Builder) -> Tensor:
    require_one_row(table, x)
    return b.reshape(table, (1, 1, 1, x.shape[-1]))
