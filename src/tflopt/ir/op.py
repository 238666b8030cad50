"""An operator in a graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from tflopt.errors import Malformed
from tflopt.ir.kind import Kind
from tflopt.ir.tensor import ABSENT, Tensor

if TYPE_CHECKING:
    from tflopt.ir.graph import Graph

CLAMPS = {
    "NONE": (float("-inf"), float("inf")),
    "RELU": (0.0, float("inf")),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}
"""The fused activations that kernels apply. They ignore the schema's others without a word."""


@cache
def names_subgraphs(option: str) -> bool:
    return "subgraph" in option or option == "called_computations"


@dataclass(eq=False, slots=True, repr=False)
class Op:
    """Rules treat it as immutable; only `Graph` changes its operands."""

    kind: Kind
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """The schema's option fields in snake_case. Enums are names, and subgraphs are `Graph`s."""
    custom_code: str = ""
    custom_options: bytes = b""
    intermediates: tuple[Tensor, ...] = ()
    version: int = 1
    stored: Mapping[str, Any] | None = None
    """The remaining fields of a loaded operator; None for one that a rule made."""

    pinned: bool = False
    """Whether it has or sees side effects. Pinned operators stay alive and keep their order."""
    position: int = 0
    """Its place in the file. A new operator takes the place of the one that it replaces."""
    serial: int = -1
    """Unique in its graph. For a loaded operator, its index in the file."""
    graph: Graph | None = None

    @property
    def type_name(self) -> str:
        return f"CUSTOM({self.custom_code})" if self.kind is Kind.CUSTOM else self.kind.value

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def operands(self) -> list[Tensor]:
        """The inputs that are present."""
        return [tensor for tensor in self.inputs if tensor is not ABSENT]

    def optional(self, index: int) -> Tensor | None:
        present = index < len(self.inputs) and self.inputs[index] is not ABSENT
        return self.inputs[index] if present else None

    def ints(self, index: int) -> tuple[int, ...]:
        """An operand's values, flattened; refuses an operand that is computed at run time."""
        return tuple(self.inputs[index].require_constant().stored.ravel().tolist())

    def axes(self, index: int, rank: int) -> tuple[int, ...]:
        """An operand's values as axes from 0 to `rank` - 1."""
        axes = self.ints(index)
        if not all(-rank <= axis < rank for axis in axes):
            raise Malformed("an axis is out of range")
        return tuple(axis % rank for axis in axes)

    @property
    def perm(self) -> tuple[int, ...]:
        """The permutation of a TRANSPOSE."""
        return self.axes(1, self.input.rank)

    @property
    def activation(self) -> str:
        return str(self.options.get("activation", "NONE"))

    @property
    def subgraphs(self) -> Iterator[Graph]:
        """The graphs that it calls."""
        for name, value in self.options.items():
            if names_subgraphs(name) and value is not None:
                yield from value if isinstance(value, tuple) else (value,)

    @property
    def is_plain(self) -> bool:
        """Whether its kind, options and operands say all about it, so that rules may match it."""
        for tensor in self.inputs + self.outputs:
            if tensor.opaque or not tensor.ranked:
                return False
        return not self.pinned and self.activation in CLAMPS

    def __repr__(self) -> str:
        return f"{list(self.outputs)} = {self.type_name}{list(self.inputs)}"
