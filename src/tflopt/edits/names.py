"""Finds tensors by the names that a user knows, and renames inputs and outputs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches

from tflopt.errors import UsageError
from tflopt.ir import Model, Tensor


def tensors_named(model: Model, name: str, among: Iterable[Tensor], what: str) -> list[Tensor]:
    """By their own name, or else by the one that a signature gives them."""
    candidates = dict.fromkeys(among)
    own = [(tensor.name, tensor) for tensor in candidates]
    aliases = [p for s in model.signatures for p in s.inputs + s.outputs if p[1] in candidates]
    for pairs in (own, aliases):
        if found := list(dict.fromkeys(tensor for known, tensor in pairs if known == name)):
            return found
    nearest = get_close_matches(name, [known for known, _ in own + aliases], n=1, cutoff=0)
    hint = "".join(f"; did you mean '{other}'?" for other in nearest)
    raise UsageError(f"the model has no {what} '{name}'{hint}")


def ends_named(model: Model, name: str) -> list[Tensor]:
    ends = [tensor for graph in model.entry_graphs for tensor in graph.inputs + graph.outputs]
    return tensors_named(model, name, ends, "input or output")


def rename(model: Model, names: Mapping[str, str]) -> None:
    """Both the tensor and its signatures get the new name. All change at once, so two can swap."""
    renamed: dict[Tensor, str] = {}
    for old, new in names.items():
        for tensor in ends_named(model, old):
            if renamed.setdefault(tensor, new) != new:
                raise UsageError(f"'{old}' is renamed both to '{renamed[tensor]}' and to '{new}'")
    for tensor, new in renamed.items():
        model.note(f"'{tensor.name}' is now called '{new}'")
        tensor.name = new
    for entry in model.signatures:
        entry.inputs = [(renamed.get(tensor, alias), tensor) for alias, tensor in entry.inputs]
        entry.outputs = [(renamed.get(tensor, alias), tensor) for alias, tensor in entry.outputs]
    scopes = [[tensor.name for tensor in graph.tensors] for graph in model.entry_graphs]
    scopes += [[a for a, _ in side] for s in model.signatures for side in (s.inputs, s.outputs)]
    for new in renamed.values():
        if any(scope.count(new) > 1 for scope in scopes):
            raise UsageError(f"two tensors would be called '{new}'")
