"""Finds the true shape of every tensor. Stored shapes may be stale, or hide dynamic axes."""

from collections.abc import Sequence

import numpy as np

from tflopt.errors import Malformed, Refusal
from tflopt.ir import Array, DType, Graph, Kind, Model, Op, Shape, Tensor, dims
from tflopt.ir.calls import require_affordable_calls
from tflopt.ops.operands import known_values
from tflopt.ops.table import spec_of
from tflopt.ops.validity import misstates_type

MALFORMED = (ValueError, IndexError, KeyError, ZeroDivisionError, TypeError, OverflowError)
"""What the table's functions raise for an operator that no kernel would accept."""

_LONGEST_SIZE_LIST = 64
_MOST_STALE_AXES = 6  # XNNPACK fails on more, even where the kernel would correct the shape.
_SIZE_ARITHMETIC = (
    Kind.ADD, Kind.SUB, Kind.MUL, Kind.FLOOR_DIV, Kind.FLOOR_MOD, Kind.NEG, Kind.REDUCE_PROD,
    Kind.SUM, Kind.CAST, Kind.MAXIMUM, Kind.MINIMUM,
)  # fmt: skip


def infer_shapes(model: Model, narrow: bool = False) -> None:
    """Sets `shape`, `ranked` and `sizes` of every tensor. What is written does not change.

    With `narrow`, a called graph's dynamic axes take the fixed sizes that its callers pass. That
    is safe only after a run without it, which marks the stored shapes that rest on placeholders.
    """
    called = {callee for op in model.ops for callee in op.subgraphs}
    if called:
        require_affordable_calls(model.graphs)
    inference = _Inference(narrow, model.entry_graphs)
    for graph in model.graphs:
        if graph not in called or graph in model.entry_graphs:
            inference.visit(graph)


def follow_sizes(op: Op) -> None:
    """Sets the outputs' `sizes`, if the operator does arithmetic on shapes."""
    for tensor in op.outputs:
        tensor.sizes = None
    if not all(map(_could_hold_sizes, op.outputs)) or not op.is_plain:
        return
    try:
        results = _evaluate_sizes(op)
    except (Refusal, *MALFORMED):
        return
    for tensor, result in zip(op.outputs, results, strict=False):
        values = np.asarray(result, object)
        low, high = tensor.dtype.limits
        if values.shape == tensor.shape and all(low <= dims.hint(v) <= high for v in values.flat):
            tensor.sizes = values


def _could_hold_sizes(tensor: Tensor) -> bool:
    is_index = tensor.dtype in (DType.INT32, DType.INT64) and not tensor.quant
    return is_index and tensor.is_static and tensor.elements <= _LONGEST_SIZE_LIST


def _evaluate_sizes(op: Op) -> Sequence[Array]:
    if op.kind in (Kind.SHAPE, Kind.RANK):
        return [np.array(op.input.shape if op.kind is Kind.SHAPE else op.input.rank, object)]
    spec = spec_of(op)
    is_safe = op.kind in _SIZE_ARITHMETIC or (spec.copies and not spec.elementwise)
    if not (spec.evaluate and is_safe and all(map(_could_hold_sizes, op.inputs))):
        return []
    operands = [values for tensor in op.inputs if (values := known_values(tensor)) is not None]
    if len(operands) < len(op.inputs) or op.activation != "NONE":
        return []
    results = spec.evaluate(op, *(values.astype(object) for values in operands))
    return results if isinstance(results, list) else [results]


class _Inference:
    """A called graph is visited again whenever a caller makes one of its inputs more general."""

    def __init__(self, narrow: bool, entries: Sequence[Graph]) -> None:
        self._narrow = narrow
        self._entries = entries
        self._visited: set[Graph] = set()

    def visit(self, graph: Graph) -> None:
        self._visited.add(graph)
        for op in graph.ops:
            if op.kind is Kind.WHILE:
                self._loop(op)
            elif op.kind in (Kind.IF, Kind.STABLEHLO_COMPOSITE):
                self._call(op, op.inputs[1:] if op.kind is Kind.IF else op.inputs)
            else:
                for callee in op.subgraphs:
                    self._enter(callee, ())
                _infer(op)

    def _enter(self, callee: Graph, arguments: Sequence[Tensor]) -> bool:
        first = callee not in self._visited
        is_free = first and callee not in self._entries
        widened = [
            self._bind(p, a, is_free) for p, a in zip(callee.inputs, arguments, strict=False)
        ]
        if first or any(widened):
            self.visit(callee)
        return any(widened)

    def _call(self, op: Op, arguments: Sequence[Tensor]) -> None:
        for callee in op.subgraphs:
            self._enter(callee, arguments)
        for index, callee in enumerate(op.subgraphs):
            for result, returned in zip(op.outputs, callee.outputs, strict=False):
                self._bind(result, returned, first=index == 0)

    def _loop(self, op: Op) -> None:
        body = op.options["body_subgraph_index"]
        self._enter(body, op.inputs)
        while self._enter(body, body.outputs):
            pass
        self._enter(op.options["cond_subgraph_index"], body.inputs)
        for result, state in zip(op.outputs, body.inputs, strict=False):
            self._bind(result, state, first=True)

    def _bind(self, tensor: Tensor, actual: Tensor, first: bool) -> bool:
        if self._narrow and first and actual.ranked and actual.rank == tensor.rank:
            sizes = zip(tensor.shape, actual.shape, strict=True)
            tensor.shape = tuple(new if isinstance(new, int) else old for old, new in sizes)
        return _admit(tensor, actual, first)


def _admit(tensor: Tensor, actual: Tensor, first: bool) -> bool:
    """Generalizes the shape of `tensor` to cover that of `actual`; says whether it had to."""
    if first and actual.ranked and not tensor.shape and not tensor.stored.get("has_rank"):
        tensor.shape = tuple(s if isinstance(s, int) else dims.unknown() for s in actual.shape)
        tensor.ranked = True
    if not tensor.ranked:
        return False
    if not actual.ranked or actual.rank != tensor.rank:
        tensor.ranked = False
        return True
    before = tensor.shape
    tensor.shape = tuple(
        size if size == other or not isinstance(size, int) else dims.unknown(dims.hint(other))
        for size, other in zip(before, actual.shape, strict=True)
    )
    return tensor.shape != before


def _infer(op: Op) -> None:
    rule = spec_of(op).shape
    try:
        if misstates_type(op):
            raise Malformed("the result has another type")
        if rule is None or not all(tensor.ranked for tensor in op.inputs):
            _use_stored(
                op, trusted=all(t.is_static or t.dtype is DType.RESOURCE for t in op.inputs)
            )
        else:
            _set_shapes(op, rule(op))
    except (Malformed, *MALFORMED):
        for tensor in op.outputs:
            tensor.ranked = False
    except Refusal:
        _use_stored(op, trusted=False)
    follow_sizes(op)


def _set_shapes(op: Op, shapes: Sequence[Shape]) -> None:
    for tensor, shape in zip(op.outputs, shapes, strict=True):
        if any(isinstance(size, int) and size < 0 for size in shape):
            raise ValueError("negative size")
        if len(tensor.stored.get("shape", ())) > max(len(shape), _MOST_STALE_AXES):
            raise Malformed("the stored shape would stop another operator from writing it")
        tensor.shape, tensor.ranked = shape, True


def _use_stored(op: Op, trusted: bool) -> None:
    """A shape signature says which axes are dynamic. Without one, any of them may be."""
    for tensor in op.outputs:
        if not tensor.stored:
            continue
        if not tensor.shape and not tensor.stored.get("has_rank"):
            tensor.ranked = False
        elif not trusted and "shape_signature" not in tensor.stored:
            tensor.shape = tuple(dims.unknown(size) for size in dims.hints(tensor.shape))
