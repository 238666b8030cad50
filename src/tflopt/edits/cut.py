"""Cuts the first graph of a model at named tensors."""

from collections.abc import Hashable, Iterable, Sequence

from tflopt.edits.names import tensors_named
from tflopt.edits.signatures import drop_unreachable_graphs
from tflopt.errors import UsageError
from tflopt.ir import DType, Graph, Kind, Model, Op, Signature, Tensor
from tflopt.ops.inference import infer_shapes


def cut(model: Model, input_names: Sequence[str], output_names: Sequence[str]) -> None:
    """The named inputs come first, then those old ones that the outputs still need."""
    graph = model.main
    infer_shapes(model)
    inputs = [_find(model, name) for name in dict.fromkeys(input_names)]
    outputs = [_find(model, name) for name in dict.fromkeys(output_names)] or list(graph.outputs)
    for tensor in inputs:
        if tensor.is_literal or tensor.is_variable or not tensor.ranked:
            raise UsageError(f"'{tensor.name}' is constant, state or of unknown rank, so no input")
        if tensor.producer:
            graph.detach(tensor)
    kept = _needed_ops(graph, outputs)
    read = {tensor for op in kept for tensor in op.inputs}.union(outputs)
    if unread := [tensor.name for tensor in inputs if tensor not in read]:
        raise UsageError(f"the outputs do not depend on '{unread[0]}'")
    inputs += [tensor for tensor in graph.inputs if tensor in read and tensor not in inputs]

    for op in graph.ops:
        if op not in kept:
            graph.remove(op)
    for tensor in inputs + outputs:
        if not (tensor.is_input or tensor.is_output):
            tensor.forget_stored_shape()
    graph.exposed = ()
    graph.set_interface(inputs, outputs)
    graph.remove_dead()
    for entry in model.signatures:
        if entry.graph is graph:
            entry.inputs = _aliases(entry.inputs, inputs)
            entry.outputs = _aliases(entry.outputs, outputs)
    drop_unreachable_graphs(model)
    listed = (
        ", ".join(f"'{tensor.name}'" for tensor in side) or "none" for side in (inputs, outputs)
    )
    model.note("the inputs are now {}, and the outputs {}".format(*listed))


def _find(model: Model, name: str) -> Tensor:
    owners = [entry for entry in model.signatures if name in _names_in(entry)]
    is_here = any(tensor.name == name for tensor in model.main.tensors)
    if owners and not is_here and all(entry.graph is not model.main for entry in owners):
        raise UsageError(f"'{name}' is not in the first subgraph; add --signature {owners[0].key}")
    found = tensors_named(model, name, model.main.tensors, "tensor")
    if len(found) > 1:
        raise UsageError(f"{len(found)} tensors are called '{name}'")
    return found[0]


def _names_in(entry: Signature) -> set[str]:
    aliases = (alias for alias, _ in entry.inputs + entry.outputs)
    return {tensor.name for tensor in entry.graph.tensors}.union(aliases)


def _aliases(old: list[tuple[str, Tensor]], tensors: list[Tensor]) -> list[tuple[str, Tensor]]:
    known = {tensor: alias for alias, tensor in old}
    return [(known.get(tensor, tensor.name), tensor) for tensor in tensors]


def _needed_ops(graph: Graph, outputs: list[Tensor]) -> set[Op]:
    """What the outputs depend on, in this call or, through state, in a later one."""
    needed: set[Op] = set()
    waiting = [tensor.producer for tensor in outputs]
    while waiting:
        while waiting:
            if (op := waiting.pop()) and op not in needed:
                needed.add(op)
                waiting += [tensor.producer for tensor in op.inputs]
        # One CALL_ONCE initializes all state, and is no reason to keep updating all of it.
        state = {name for op in needed if op.kind is not Kind.CALL_ONCE for name in _state_of(op)}
        stateful = (op for op in graph.ops if op.pinned and op not in needed)
        waiting = [op for op in stateful if not state.isdisjoint(_state_of(op))]
    return needed


def _state_of(op: Op) -> Iterable[Hashable]:
    """The variables and tables that it touches, also through the graphs that it calls."""
    for tensor in op.inputs:
        if tensor.is_variable:
            yield tensor
        elif tensor.dtype is DType.RESOURCE:
            handle = tensor.producer
            is_named = handle and handle.kind in (Kind.VAR_HANDLE, Kind.HASHTABLE)
            yield tuple(handle.options.values()) if handle and is_named else tensor
    for callee in op.subgraphs:
        for inner in callee.ops:
            yield from _state_of(inner)
