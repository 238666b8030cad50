"""What one run of the engine shares: its settings, and the record of what it did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from tflopt.errors import Refusal
from tflopt.ir import Format, Graph, Model, Tensor
from tflopt.rewrite.provenance import Provenance
from tflopt.rewrite.rules import Effect, Rule
from tflopt.runtime.child import Child
from tflopt.targets import Limits, Target

_LEAST_ROOM = 2**26
_LARGEST_EXPANSION = 64  # Sparse 4-bit weights expand the most.
_LARGEST_CONSTANT = 2**31 - 1


@dataclass(frozen=True)
class Settings:
    """The user's choices that passes read."""

    level: int = 2
    input_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    only_io: tuple[str, ...] = ()
    """The inputs and outputs that interface passes may change; none means all."""
    limits: Limits = field(default_factory=Limits)


class Selected(NamedTuple):
    """A rule in a run, with the pass that brought it in."""

    rule: Rule
    pass_name: str
    named: bool


class Rewrite(NamedTuple):
    """One edit. Operators are given by serial, which for a loaded one is its index in the file."""

    pass_name: str
    rule: str
    effect: Effect
    graph: Graph
    removed: tuple[int, ...] = ()
    added: tuple[int, ...] = ()


class InterfaceChange(NamedTuple):
    """An input or output that callers must now treat differently.

    `after` holds the real values of `before`, transposed by `perm` if there is one, in its own
    type and quantization.
    """

    graph: Graph
    before: Tensor
    after: Tensor
    perm: tuple[int, ...] | None = None
    replaced: Tensor | None = None
    """The tensor of which `before` is a copy, if `after` took its place."""


@dataclass(eq=False)
class Session:
    model: Model
    output_format: Format
    target: Target
    settings: Settings
    child: Child
    rewrites: list[Rewrite] = field(default_factory=list)
    interface_changes: list[InterfaceChange] = field(default_factory=list)
    refusals: dict[Selected, Counter[str]] = field(default_factory=dict)
    """How often each rule gave each reason, since its last sweep began."""
    swept_at: dict[Selected, int] = field(default_factory=dict)
    """How many rewrites had been made when each rule's last sweep began."""
    provenance: Provenance = field(default_factory=Provenance)
    before_replace: Callable[[], None] = lambda: None
    """Called once a rewrite is certain to be made, while the graph is still unchanged."""
    after_step: Callable[[Session], None] = lambda session: None
    room: int = field(init=False)
    """How many more bytes of constants the run may make, so that a small file stays cheap."""

    def __post_init__(self) -> None:
        tensors = (tensor for graph in self.model.graphs for tensor in graph.tensors)
        loaded = sum(tensor.data.size for tensor in tensors if tensor.data is not None)
        self.room = max(_LEAST_ROOM, loaded * _LARGEST_EXPANSION)

    @property
    def rules_run(self) -> list[Selected]:
        return list(dict.fromkeys([*self.swept_at, *self.refusals]))

    def require_room(self, size: int) -> None:
        """A rule asks before it makes a constant whose size follows from declared shapes."""
        if size > min(self.room, _LARGEST_CONSTANT):
            raise Refusal("the new constants are too large to store")
