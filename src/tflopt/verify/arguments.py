"""The values on which a called graph is compared."""

import numpy as np

from tflopt.ir import Graph, Kind, Op
from tflopt.verify.runner import Values
from tflopt.verify.tolerance import is_real


def arguments_of(op: Op, callee: Graph, values: Values) -> list[Values]:
    """What the call passes. A loop is tried at its first step and near its last.

    Its real state often starts as zeros, so both steps get the last one.
    """
    operands = op.inputs[len(op.inputs) - len(callee.inputs) :]
    first = {p: values[t] for p, t in zip(callee.inputs, operands, strict=False) if t in values}
    if op.kind is not Kind.WHILE:
        return [first]
    last = {
        parameter: values[result]
        for parameter, result in zip(callee.inputs, op.outputs, strict=False)
        if result in values and parameter in first
        if values[result].shape == first[parameter].shape
    }
    first |= {parameter: last[parameter] for parameter in filter(is_real, last)}
    counters = [p for p in last if p.dtype.is_integer and not np.array_equal(first[p], last[p])]
    # The body never sees the final count, which may be past the end of a sequence.
    late = {p: np.asarray(last[p] - np.sign(last[p] - first[p])) for p in counters}
    steps = [first, first | late] if late else [first]
    return [*steps, first | last] if callee is op.options["cond_subgraph_index"] else steps
