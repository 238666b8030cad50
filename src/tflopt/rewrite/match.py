"""Helpers for matching that go beyond `Tensor.made_by`."""

from collections.abc import Iterator

from tflopt.ir import Constant, Op, Tensor
from tflopt.ops import spec_of


def operand_orders(op: Op) -> Iterator[tuple[Tensor, Tensor]]:
    """A binary operator's operands, and the other way round too if it is commutative."""
    first, second = op.inputs
    yield first, second
    if spec_of(op).commutative:
        yield second, first


def with_constant(op: Op) -> tuple[Tensor, Constant] | None:
    """The x and the c of `x op c`, or of `c op x` if the operator is commutative."""
    for x, other in operand_orders(op):
        if not x.is_constant and (constant := other.constant):
            return x, constant
    return None


def same_type(first: Tensor, second: Tensor) -> bool:
    return first.dtype is second.dtype and first.quant == second.quant


def only_moves(op: Op) -> bool:
    """Whether a copying operator's data and results all share one quantization.

    Where they do not, kernels copy the integers, requantize or fail, so the operator must stay.
    """
    data = spec_of(op).data_of(op)
    return all(same_type(tensor, op.output) for tensor in (*data, *op.outputs))
