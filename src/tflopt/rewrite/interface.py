"""The door for rules that change what the caller of a model passes or gets."""

from collections.abc import Callable

from tflopt.ir import Tensor
from tflopt.rewrite.builder import Builder
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.session import InterfaceChange

Perm = tuple[int, ...] | None


def chosen(edit: Editor, side: str) -> list[Tensor]:
    """The "inputs" or the "outputs" that the user lets an interface pass change."""
    model, only = edit.session.model, edit.session.settings.only_io
    named = model.named(side)
    # A signature that a tool left stale may name a tensor inside the graph.
    ends = {tensor for graph in model.entry_graphs for tensor in getattr(graph, side)}
    wanted = dict.fromkeys(t for name, t in named if t in ends and (not only or name in only))
    both = [tensor for tensor in wanted if tensor.is_input and tensor.is_output]
    for tensor in both:  # The two ends would need two tensors, and only one could keep the name.
        model.note(f"'{tensor.name}' is both an input and an output, and stays as it is")
    return [tensor for tensor in wanted if tensor not in both]


def change_input(
    edit: Editor,
    old: Tensor,
    new: Tensor,
    to_old: Callable[[Builder, Tensor], Tensor],
    perm: Perm = None,
) -> None:
    """The caller now passes `new`, a tensor of no graph; `to_old` builds what the graph read."""
    b = edit.builder(position=-1)
    _rebind(edit, b, old, new, to_old(b, new), perm)


def change_output(
    edit: Editor, old: Tensor, to_new: Callable[[Builder, Tensor], Tensor], perm: Perm = None
) -> None:
    """The caller now gets what `to_new` gives: a staged tensor, or one inside the graph."""
    b = edit.builder(old.producer.position if old.producer else 0)
    new = to_new(b, old)
    if new.graph and new in new.graph.inputs + new.graph.outputs:
        new = b.copy(new)
    _rebind(edit, b, old, new, None, perm)


def _rebind(
    edit: Editor, b: Builder, old: Tensor, new: Tensor, inner: Tensor | None, perm: Perm
) -> None:
    """Gives `new` the name and the places of `old`: as an input if there is an `inner` tensor."""
    graph = old.graph
    assert graph
    before = Tensor(old.name, old.dtype, old.shape, old.quant, origin=old.origin)
    edit.session.interface_changes.append(InterfaceChange(graph, before, new, perm, old))
    new.name, old.name = old.name, graph.unused_name("former_interface")
    for op in b.staged:
        graph.add(op)
    given, returned = {old: new} if inner else {}, {old: inner or new}
    if inner:
        b.stands_for(inner, old)
        graph.redirect(old, inner)
    for entry in edit.session.model.signatures:
        entry.inputs = [(name, given.get(t, t)) for name, t in entry.inputs]
        entry.outputs = [(name, returned.get(t, t)) for name, t in entry.outputs]
    inputs, outputs = graph.inputs, graph.outputs
    graph.set_interface((given.get(t, t) for t in inputs), (returned.get(t, t) for t in outputs))
    dead = graph.remove_dead()
    edit.record(graph, tuple(op.serial for op in dead), b.staged)
