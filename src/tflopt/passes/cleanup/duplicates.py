"""Operators that repeat another's work, and constants that repeat another's bytes."""

from collections.abc import Callable, Hashable
from functools import partial

from tflopt.ir import Array, Graph, Model, Op, Tensor
from tflopt.ir.tensor import buffer_of
from tflopt.ops import spec_of
from tflopt.passes.cleanup.originals import Originals, digest, sample
from tflopt.rewrite import Editor, Stage, declare, graph_rule, model_rule

declare("common_subexpression_elimination", "Merges equal operators that have the same inputs.")
declare("remove_duplicate_const", "Stores equal constants once, across subgraphs too.")


@graph_rule("common_subexpression_elimination", stage=Stage.RECOGNIZE)
def merge_equal_operators(graph: Graph, edit: Editor) -> None:
    """The first of equal operators serves the readers of all."""
    originals = Originals[Op](*(partial(_identity, content=how) for how in (len, sample, digest)))
    for op in graph.ops:
        if op.graph and op.is_plain and not op.intermediates:
            first = originals.of(op)
            if first is not op and first.graph and not _only_trades_for_a_copy(op, first):
                edit.attempt(op, lambda op, b, first=first: first.outputs)  # type: ignore[misc]


def _only_trades_for_a_copy(op: Op, first: Op) -> bool:
    """Each output needs a tensor of its own, and a copy is no gain over a free operator."""
    is_free = spec_of(op).cost == 0 or op.output.is_constant or op.output.sizes is not None
    return is_free and op.output.is_output and first.output.is_output


def _identity(op: Op, content: Callable[[Array], Hashable]) -> Hashable:
    result = op.output
    if len(op.outputs) == 1 and result.sizes is not None:
        return result.dtype, result.shape, tuple(result.sizes.flat)
    operands = [_operand_identity(tensor, content) for tensor in op.inputs]
    # The result's shape says what a reshape's other operands and options do.
    if spec_of(op).reshapes:
        return operands[0], result.shape, result.quant
    return (
        op.type_name,
        frozenset(operands) if spec_of(op).commutative else tuple(operands),
        frozenset(op.options.items()),
        op.custom_options,
        tuple((tensor.dtype, tensor.quant) for tensor in op.outputs),
    )


def _operand_identity(tensor: Tensor, content: Callable[[Array], Hashable]) -> Hashable:
    """Converters give each operator its own copy of a constant."""
    if tensor.data is None or not _is_plain_literal(tensor):
        return tensor
    return tensor.dtype, tensor.shape, tensor.quant, content(tensor.data)


def _is_plain_literal(tensor: Tensor) -> bool:
    """Whether its type, shape, quantization and bytes say all about it."""
    return tensor.is_literal and not tensor.opaque and not tensor.stored.get("sparsity")


@model_rule("remove_duplicate_const", stage=Stage.FINISH)
def share_equal_constants(model: Model, edit: Editor) -> None:
    """Equal bytes share a buffer. In one graph, constants that are equal in all are one tensor."""
    originals = Originals[Array](len, sample, digest)
    buffers: dict[Hashable, Array] = {}
    for graph in model.graphs:
        twins: dict[Hashable, Tensor] = {}
        for tensor in graph.tensors:
            if tensor.data is None or not (tensor.is_literal and tensor.data.size):
                continue
            place = buffer_of(tensor.data)
            if place not in buffers:
                buffers[place] = originals.of(tensor.data)
            tensor.data = buffers[place]
            twin = twins.setdefault(_operand_identity(tensor, buffer_of), tensor)
            is_merged = twin is not tensor and _merge(graph, tensor, twin)
            if is_merged or buffer_of(tensor.data) != place:
                edit.record(graph)


def _merge(graph: Graph, tensor: Tensor, twin: Tensor) -> bool:
    """Says whether `tensor` went. An output stays, and so do another tensor's scales."""
    readers = tensor.readers
    is_operand = len(readers) == graph.reader_count(tensor)
    if tensor.is_output or not is_operand or any(tensor in op.intermediates for op in readers):
        return False
    graph.redirect(tensor, twin)
    graph.remove(tensor)
    return True
