"""A whole file: its graphs and all that travels with them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from tflopt.ir.graph import Graph
from tflopt.ir.op import Op
from tflopt.ir.tensor import Tensor

if TYPE_CHECKING:
    from zipfile import ZipFile


class Format(StrEnum):
    TFLITE = "tflite"
    CIRCLE = "circle"


@dataclass(eq=False)
class Signature:
    """A named entry point, with its own names for the inputs and outputs of a graph."""

    key: str
    graph: Graph
    inputs: list[tuple[str, Tensor]]
    outputs: list[tuple[str, Tensor]]


@dataclass(eq=False)
class Model:
    graphs: list[Graph]
    format: Format = Format.TFLITE
    """The format that it was read from."""
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[tuple[str, bytes]] = field(default_factory=list)
    archive: ZipFile | None = None
    """The zip of labels and vocabularies that follows the flatbuffer."""
    stored: dict[str, Any] = field(default_factory=dict)
    """The remaining fields of the file's root table."""
    notes: list[str] = field(default_factory=list)
    """What the user should be told, such as metadata that was dropped."""

    @property
    def main(self) -> Graph:
        return self.graphs[0]

    @property
    def ops(self) -> Iterator[Op]:
        for graph in self.graphs:
            yield from graph.ops

    @property
    def entry_graphs(self) -> list[Graph]:
        """The graphs that a user calls, whose interface is a promise."""
        return list(dict.fromkeys([self.main, *(entry.graph for entry in self.signatures)]))

    def named(self, side: str) -> list[tuple[str, Tensor]]:
        """The "inputs" or the "outputs", under their own names and then under the signatures'."""
        own = [(t.name, t) for graph in self.entry_graphs for t in getattr(graph, side)]
        return own + [pair for entry in self.signatures for pair in getattr(entry, side)]

    def op_counts(self) -> Counter[str]:
        return Counter(op.type_name for op in self.ops)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
