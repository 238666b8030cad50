"""Operators that repeat another's work."""

from collections.abc import Hashable

from tflopt.ir import Graph, Op, Tensor
from tflopt.ops import spec_of
from tflopt.rewrite import Editor, Stage, declare, graph_rule

declare("common_subexpression_elimination", "Merges equal operators that have the same inputs.")

_SMALL_CONSTANT = 256


@graph_rule("common_subexpression_elimination", stage=Stage.RECOGNIZE)
def merge_equal_operators(graph: Graph, edit: Editor) -> None:
    """The first of equal operators serves the readers of all."""
    seen: dict[Hashable, Op] = {}
    for op in graph.ops:
        if op.graph and op.is_plain and not op.intermediates:
            first = seen.setdefault(_identity(op), op)
            # An output cannot be dropped, and a copy of the first is no gain over a reshape.
            if first is not op and not (spec_of(op).reshapes and op.output.is_output):
                edit.attempt(op, lambda op, b, first=first: first.outputs)  # type: ignore[misc]


def _identity(op: Op) -> Hashable:
    operands = [_operand_identity(tensor) for tensor in op.inputs]
    # The result's shape says what a reshape's other operands and options do.
    if spec_of(op).reshapes:
        return operands[0], op.output.shape, op.output.quant
    return (
        op.type_name,
        frozenset(operands) if spec_of(op).commutative else tuple(operands),
        frozenset(op.options.items()),
        op.custom_options,
        tuple((tensor.dtype, tensor.quant) for tensor in op.outputs),
    )


def _operand_identity(tensor: Tensor) -> Hashable:
    """Converters give each operator its own copy of an axis or a shape."""
    data = tensor.data
    if data is None or not tensor.is_literal or data.size > _SMALL_CONSTANT or not tensor.constant:
        return tensor
    return tensor.dtype, tensor.shape, tensor.quant, data.tobytes()
