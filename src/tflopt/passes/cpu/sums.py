"""Weighted sums in which one tensor appears more than once, as in nested residual blocks."""

from collections.abc import Iterator

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import total
from tflopt.rewrite import Builder, declare
from tflopt.rewrite.match import operand_orders

declare("collect_like_terms", "Reads each tensor of a weighted sum once.")

_DEEPEST = 4


@cpu_rule("collect_like_terms", on=(Kind.ADD, Kind.SUB))
def collect_terms(op: Op, b: Builder) -> Iterator[Tensor]:
    """x + c * (x + y) is (1 + c) * x + c * y."""
    terms = list(_terms(op, 1.0, _DEEPEST)) if op.output.dtype is DType.FLOAT32 else []
    factors: dict[Tensor, float] = {}
    for tensor, factor in terms:
        factors[tensor] = factors.get(tensor, 0) + factor
    # With opposite signs the sum may exist for the sake of its rounding.
    if len(factors) < len(terms) and all(factor * factors[t] > 0 for t, factor in terms):
        yield total(b, [t if c == 1 else b.mul(t, c) for t, c in factors.items()], op.activation)


def _terms(op: Op, factor: float, depth: int) -> Iterator[tuple[Tensor, float]]:
    if op.kind is Kind.MUL:
        scaled = [(x, c.scalar) for x, c in operand_orders(op) if c.elements == 1]
        operands = [(x, factor * c) for x, c in scaled if c and x.shape == op.output.shape][:1]
    else:
        operands = [(op.input, factor), (op.inputs[1], -factor if op.kind is Kind.SUB else factor)]
    if not operands:
        yield op.output, factor
    for tensor, weight in operands:
        inner = tensor.made_by(Kind.ADD, Kind.SUB, Kind.MUL)
        if inner and depth and tensor.sole_reader:
            yield from _terms(inner, weight, depth - 1)
        else:
            yield tensor, weight
