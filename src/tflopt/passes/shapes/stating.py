"""Fixes the sizes of dynamic inputs, and makes the file state the shapes that follow."""

from collections.abc import Callable

from tflopt.errors import UsageError
from tflopt.ir import Model, Shape, Tensor, dims
from tflopt.ops.inference import infer_shapes
from tflopt.rewrite import Editor, Effect, declare, model_rule
from tflopt.rewrite.session import InterfaceChange

declare("infer_shapes", "Recomputes every stored shape and shape signature.", named_only=True)
declare("freeze_shapes", "Fixes dynamic axes at --input-shape, or else at their stored sizes.")
declare("dynamic_batch_to_single_batch", "Fixes the first axis of each input at 1, if dynamic.")


@model_rule("infer_shapes")
def state_inferred_shapes(model: Model, edit: Editor) -> None:
    """The file states the shapes that the operators produce."""
    for graph in model.graphs:
        stale = [tensor for tensor in graph.tensors if _is_stale(tensor)]
        for tensor in stale:
            tensor.forget_stored_shape()
        if stale:
            edit.record(graph)


def _is_stale(tensor: Tensor) -> bool:
    if not (tensor.ranked and "shape" in tensor.stored and (tensor.producer or tensor.is_input)):
        return False
    sizes = tuple(tensor.stored["shape"].tolist())
    signature = tuple(tensor.stored.get("shape_signature", ())) or sizes
    return (sizes, signature) != (dims.hints(tensor.shape), dims.signature(tensor.shape))


@model_rule("freeze_shapes", effect=Effect.INTERFACE)
def freeze_inputs(model: Model, edit: Editor) -> None:
    """Each input gets a fixed shape, and so does all that follows from it."""
    given = {
        tensor: _checked(name, tensor, shape)
        for name, shape in edit.session.settings.input_shapes.items()
        for tensor in _inputs_named(model, name)
    }
    _reshape_inputs(model, edit, lambda x: given.get(x, dims.hints(x.shape) if x.ranked else None))


@model_rule("dynamic_batch_to_single_batch", effect=Effect.INTERFACE)
def freeze_batch(model: Model, edit: Editor) -> None:
    """A dynamic first axis becomes 1. Other dynamic axes stay."""
    _reshape_inputs(
        model, edit, lambda x: None if dims.is_static(x.shape[:1]) else (1, *x.shape[1:])
    )


def _inputs_named(model: Model, wanted: str) -> list[Tensor]:
    named = model.named("inputs")
    if found := [tensor for name, tensor in named if name == wanted]:
        return found
    names = ", ".join(dict.fromkeys(f"'{name}'" for name, _ in named)) or "none"
    raise UsageError(f"the model has no input '{wanted}'; its inputs are {names}")


def _checked(name: str, tensor: Tensor, shape: tuple[int, ...]) -> Shape:
    if min(shape, default=1) < 1:
        raise UsageError(f"the sizes of input '{name}' must be positive, not {list(shape)}")
    if not tensor.ranked:
        return shape
    stated = dims.signature(tensor.shape)
    has = f"input '{name}' has shape {list(stated)}"
    if len(shape) != tensor.rank:
        raise UsageError(f"{has}, so it needs {tensor.rank} sizes, not {len(shape)}")
    if any(old not in (-1, new) for old, new in zip(stated, shape, strict=True)):
        raise UsageError(f"{has}, and only the axes with -1 can change to fit {list(shape)}")
    return shape


def _reshape_inputs(model: Model, edit: Editor, shape_of: Callable[[Tensor], Shape | None]) -> None:
    settings = edit.session.settings
    only = settings.only_io and (*settings.only_io, *settings.input_shapes)
    new_shapes = {
        tensor: shape
        for name, tensor in model.named("inputs")
        if (not only or name in only) and (shape := shape_of(tensor)) not in (None, tensor.shape)
    }
    if not new_shapes:
        return
    interface = [
        (graph, tensor, Tensor(tensor.name, tensor.dtype, tensor.shape, tensor.quant))
        for graph in model.entry_graphs
        for tensor in dict.fromkeys(graph.inputs + graph.outputs)
    ]
    for tensor, shape in new_shapes.items():
        tensor.shape, tensor.ranked = shape or (), True
        tensor.forget_stored_shape()
    infer_shapes(model, narrow=True)
    state_inferred_shapes(model, edit)
    for graph, after, before in interface:
        if dims.signature(after.shape) != dims.signature(before.shape):
            before.origin = after.origin
            edit.session.interface_changes.append(InterfaceChange(graph, before, after))
            edit.record(graph)
