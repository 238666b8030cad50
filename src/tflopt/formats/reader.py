"""Builds the IR from a file's records, checking every index on the way."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import networkx as nx
import numpy as np

from tflopt.errors import InputError
from tflopt.formats import metadata
from tflopt.formats.archive import read_archive
from tflopt.formats.opcodes import read_opcode, refuse_compiled
from tflopt.formats.options import take_options
from tflopt.formats.tensors import link_scale_tensors, read_tensor
from tflopt.formats.unpack import Unpacker
from tflopt.ir import ABSENT, Array, Format, Graph, Model, Op, Origin, Record, Signature, Tensor
from tflopt.ir.calls import callees_first
from tflopt.ops.effects import pin_side_effects
from tflopt.ops.validity import defect

T = TypeVar("T")


def read_model(content: memoryview, file_format: Format) -> Model:
    return _Reader(content, file_format).model()


def _lookup(items: Sequence[T], what: str) -> Callable[[int], T]:
    def item_at(index: int) -> T:
        if not 0 <= index < len(items):
            raise InputError(f"it refers to {what} {index}, but has only {len(items)}")
        return items[index]

    return item_at


def _take_indices(fields: dict[str, Any], name: str) -> list[int]:
    return fields.pop(name).tolist() if name in fields else []


class _Reader:
    """Takes from each record what the IR models. What is left is carried as `stored`."""

    def __init__(self, content: memoryview, file_format: Format) -> None:
        self._content = content
        self._format = file_format
        self._unpacker = Unpacker(content, file_format)
        self._root = self._unpacker.model().fields
        self._subgraphs = [record.fields for record in self._root.pop("subgraphs", [])]
        self._graphs = [Graph(fields.pop("name", ""), fields) for fields in self._subgraphs]
        self._graph_at = _lookup(self._graphs, "subgraph")
        opcodes = [read_opcode(code, file_format) for code in self._root.pop("operator_codes", [])]
        self._opcode_at = _lookup(opcodes, "operator code")
        buffers = [self._bytes(b.fields, "data", "") for b in self._root.pop("buffers", [])]
        self._buffer_at = _lookup(buffers or [None], "buffer")

    def model(self) -> Model:
        if not self._graphs:
            raise InputError("it has no subgraph")
        model = Model(self._graphs, self._format, stored=self._root)
        model.metadata = [
            (entry.fields.get("name", ""), self._blob(entry.fields.get("buffer", 0)))
            for entry in self._root.pop("metadata", [])
        ]
        metadata.refuse_uncarriable(model)
        if unnamed := _take_indices(self._root, "metadata_buffer"):
            self._root["metadata_buffer"] = [self._blob(index) for index in unnamed]

        tensors = self._tensors()
        model.signatures = [
            self._signature(record.fields, tensors)
            for record in self._root.pop("signature_defs", [])
        ]
        file_orders = [
            self._fill(graph, fields, tensors[graph], model.signatures)
            for graph, fields in zip(self._graphs, self._subgraphs, strict=True)
        ]
        metadata.read_control_edges(model, file_orders)
        for graph in _callees_first(self._graphs):
            _refuse_defects(graph)
            pin_side_effects(graph)
        if file_orders != [graph.ops for graph in self._graphs]:
            model.note("the operators were not in execution order, and were sorted")
            metadata.drop_stale_metadata(model, model.metadata)
        model.archive = read_archive(self._content[self._unpacker.extent :])
        return model

    def _bytes(self, fields: dict[str, Any], inline: str, prefix: str) -> Array | None:
        """Bytes that lie in the flatbuffer, or after it at an offset. LiteRT prefers the first."""
        data = fields.pop(inline, None)
        offset, size = fields.pop(f"{prefix}offset", 0), fields.pop(f"{prefix}size", 0)
        if offset > 1 and (data is None or not data.size):
            self._unpacker.reach(offset + size)
            data = np.frombuffer(self._content, np.uint8, size, offset)
        return data if data is not None and data.size else None

    def _blob(self, buffer: int) -> bytes:
        data = self._buffer_at(buffer)
        return b"" if data is None else data.tobytes()

    def _tensors(self) -> dict[Graph, list[Tensor]]:
        records: list[list[Record]] = [fields.pop("tensors", []) for fields in self._subgraphs]
        every = [record.fields for listed in records for record in listed]
        marks_ranks = any("has_rank" in fields for fields in every)
        users = Counter(fields.get("buffer", 0) for fields in every)
        for number, (graph, listed) in enumerate(zip(self._graphs, records, strict=True)):
            for index, record in enumerate(listed):
                buffer = record.fields.get("buffer", 0)
                tensor = read_tensor(
                    record, self._buffer_at(buffer) if buffer else None, marks_ranks
                )
                tensor.origin = Origin(number, index)
                tensor.shares_data = users[buffer] > 1
                graph.add_tensor(tensor)
        return {graph: graph.tensors for graph in self._graphs}

    def _signature(self, fields: dict[str, Any], tensors: dict[Graph, list[Tensor]]) -> Signature:
        graph = self._graph_at(fields.get("subgraph_index", 0))
        tensor_at = _lookup(tensors[graph], "tensor")

        def aliases(side: str) -> list[tuple[str, Tensor]]:
            entries = (entry.fields for entry in fields.get(side, []))
            return [(e.get("name", ""), tensor_at(e.get("tensor_index", 0))) for e in entries]

        key = fields.get("signature_key", "")
        return Signature(key, graph, aliases("inputs"), aliases("outputs"))

    def _fill(
        self, graph: Graph, fields: dict[str, Any], tensors: list[Tensor], entries: list[Signature]
    ) -> list[Op]:
        """Links a graph's tensors by its operators, and returns those in the file's order."""
        tensor_at = _lookup(tensors, "tensor")
        inputs = [tensor_at(index) for index in _take_indices(fields, "inputs")]
        outputs = [tensor_at(index) for index in _take_indices(fields, "outputs")]
        named = (t for e in entries if e.graph is graph for _, t in e.inputs + e.outputs)
        graph.exposed = tuple(t for t in named if t not in inputs and t not in outputs)
        graph.set_interface(inputs, outputs)
        ops = [graph.add(self._op(op.fields, tensor_at)) for op in fields.pop("operators", [])]
        graph.reorder(ops)
        for tensor in tensors:
            link_scale_tensors(tensor, tensor_at)
            graph.tie(tensor)
            if tensor.data is None and 0 in tensor.shape and not tensor.producer:
                tensor.data = np.zeros(0, np.uint8)  # A constant without elements has no bytes.
        try:
            graph.reorder(graph.ops)
        except nx.NetworkXUnfeasible as error:
            raise InputError("its operators form a cycle") from error
        return ops

    def _op(self, fields: dict[str, Any], tensor_at: Callable[[int], Tensor]) -> Op:
        kind, custom_code, version = self._opcode_at(fields.pop("opcode_index", 0))
        refuse_compiled(custom_code)
        inputs = tuple(ABSENT if i == -1 else tensor_at(i) for i in _take_indices(fields, "inputs"))
        outputs = tuple(map(tensor_at, _take_indices(fields, "outputs")))
        for index, tensor in enumerate(outputs):
            if tensor.producer or tensor.is_input or tensor in outputs[:index]:
                raise InputError(f"tensor '{tensor.name}' is written twice")
        custom_options = self._bytes(fields, "custom_options", "large_custom_options_")
        return Op(
            kind,
            inputs,
            outputs,
            take_options(kind, fields, self._format, self._graph_at),
            custom_code,
            b"" if custom_options is None else custom_options.tobytes(),
            tuple(map(tensor_at, _take_indices(fields, "intermediates"))),
            version,
            stored=fields,
        )


def _refuse_defects(graph: Graph) -> None:
    for op in graph.ops:
        if problem := defect(op):
            raise InputError(f"a {op.type_name} operator in it {problem}")


def _callees_first(graphs: list[Graph]) -> list[Graph]:
    try:
        return callees_first(graphs)
    except nx.NetworkXUnfeasible as error:
        raise InputError("its subgraphs call each other recursively") from error
