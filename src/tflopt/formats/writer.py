"""Writes the IR in either format."""

import io
from collections.abc import Hashable
from typing import Any, BinaryIO

import numpy as np

from tflopt.formats import metadata
from tflopt.formats.archive import write_archive
from tflopt.formats.opcodes import Opcode, opcode_record
from tflopt.formats.options import option_fields
from tflopt.formats.pack import Tail, pack
from tflopt.formats.tensors import tensor_record
from tflopt.ir import ABSENT, Array, Format, Graph, Model, Op, Record, Signature, Tensor
from tflopt.ir.tensor import buffer_of
from tflopt.ops.versions import required_version

FLATBUFFER_LIMIT = 2**31 - 1
_VERSIONS = {Format.TFLITE: 3, Format.CIRCLE: 0}


def dump(model: Model, file: BinaryIO, file_format: Format) -> None:
    """Weights stay inside the flatbuffer whenever they fit, because Micro reads no others."""
    writer = _Writer(model, file_format)
    structure, tail = writer.inline()
    if len(structure) + tail.size > FLATBUFFER_LIMIT:
        structure, tail = writer.by_offset()
    elif metadata.marks_outside_buffers(model):
        model.note("the weights now lie inside the flatbuffer, so 'buffer_location' was dropped")
    file.write(structure)
    tail.write(file)
    if model.archive:
        write_archive(model.archive, file)


def dumps(model: Model, file_format: Format) -> bytes:
    file = io.BytesIO()
    dump(model, file, file_format)
    return file.getvalue()


def _indices(tensors: tuple[Tensor, ...], numbers: dict[Tensor, int]) -> Array:
    return np.array([numbers[tensor] for tensor in tensors], np.int32)


class _Writer:
    def __init__(self, model: Model, file_format: Format) -> None:
        self._model = model
        self._format = file_format
        self._graph_numbers = {graph: number for number, graph in enumerate(model.graphs)}
        self._tensor_numbers = {
            tensor: number for graph in model.graphs for number, tensor in enumerate(graph.tensors)
        } | {ABSENT: -1}

    def inline(self) -> tuple[bytes, Tail]:
        root, tail = self._root(outside=False), Tail()
        payload = sum(fields[name].size + 32 for fields, name, _ in self._movable)
        if payload > FLATBUFFER_LIMIT:  # The builder's offsets could overflow.
            tail.size = payload
            return b"", tail
        return pack(root, self._format, tail), tail

    def by_offset(self) -> tuple[bytes, Tail]:
        """Packs twice, because the offsets depend on the size of the structure that holds them."""
        root = self._root(outside=True)
        moved = [(fields, fields.pop(name), prefix) for fields, name, prefix in self._movable]
        for fields, data, prefix in moved:
            fields.update({f"{prefix}offset": 1, f"{prefix}size": data.size})
        tail = Tail()
        start = len(pack(root, self._format, tail))
        for fields, data, prefix in moved:
            fields[f"{prefix}offset"] = start + tail.add(data)
        return pack(root, self._format, Tail()), tail

    def _root(self, outside: bool) -> Record:
        self._opcodes: dict[Opcode, int] = {}
        self._buffers = [Record("Buffer", {})]
        self._buffer_numbers: dict[Hashable, int] = {}
        self._movable: list[tuple[dict[str, Any], str, str]] = []
        model = self._model
        fields = dict(model.stored)
        if self._format is not model.format or not fields:
            fields["version"] = _VERSIONS[self._format]
        fields["subgraphs"] = [self._subgraph(graph) for graph in model.graphs]
        fields["operator_codes"] = [opcode_record(code, self._format) for code in self._opcodes]
        fields["signature_defs"] = [self._signature(entry) for entry in model.signatures] or None
        fields["metadata"] = [
            Record("Metadata", {"name": name, "buffer": self._add_buffer({"data": blob})})
            for name, blob in metadata.entries_to_write(model, outside)
        ] or None
        if unnamed := fields.get("metadata_buffer"):
            fields["metadata_buffer"] = [self._add_buffer({"data": blob}) for blob in unnamed]
        return Record("Model", fields | {"buffers": self._buffers})

    def _subgraph(self, graph: Graph) -> Record:
        numbers = self._tensor_numbers
        fields = {
            "name": graph.name or None,
            "tensors": [tensor_record(t, self._buffer_of(t), numbers) for t in graph.tensors],
            "inputs": _indices(graph.inputs, numbers),
            "outputs": _indices(graph.outputs, numbers),
            "operators": [self._operator(op) for op in graph.ops],
        }
        return Record("SubGraph", {**graph.stored, **fields})

    def _operator(self, op: Op) -> Record:
        # Circle's tools leave versions at 1, and LiteRT lacks some operators at that version.
        is_converted = (self._model.format, self._format) == (Format.CIRCLE, Format.TFLITE)
        version = max(op.version, required_version(op)) if is_converted else op.version
        opcode = Opcode(op.kind, op.custom_code, version)
        fields = {
            **(op.stored or {}),
            **option_fields(op, self._format, self._graph_numbers),
            "opcode_index": self._opcodes.setdefault(opcode, len(self._opcodes)),
            "inputs": _indices(op.inputs, self._tensor_numbers),
            "outputs": _indices(op.outputs, self._tensor_numbers),
        }
        if op.intermediates:
            fields["intermediates"] = _indices(op.intermediates, self._tensor_numbers)
        if op.custom_options:
            fields["custom_options"] = np.frombuffer(op.custom_options, np.uint8)
            self._movable.append((fields, "custom_options", "large_custom_options_"))
        return Record("Operator", fields)

    def _signature(self, entry: Signature) -> Record:
        def aliases(pairs: list[tuple[str, Tensor]]) -> list[Record]:
            return [
                Record("TensorMap", {"name": name, "tensor_index": self._tensor_numbers[tensor]})
                for name, tensor in pairs
            ]

        fields = {
            "signature_key": entry.key,
            "subgraph_index": self._graph_numbers[entry.graph],
            "inputs": aliases(entry.inputs),
            "outputs": aliases(entry.outputs),
        }
        return Record("SignatureDef", fields)

    def _buffer_of(self, tensor: Tensor) -> int:
        """Tensors share a buffer when they hold the very same bytes in memory."""
        data = tensor.data
        if data is None or data.size == 0:
            return 0
        key = buffer_of(data)
        if key not in self._buffer_numbers:
            fields = {"data": data}
            self._buffer_numbers[key] = self._add_buffer(fields)
            self._movable.append((fields, "data", ""))
        return self._buffer_numbers[key]

    def _add_buffer(self, fields: dict[str, Any]) -> int:
        self._buffers.append(Record("Buffer", fields))
        return len(self._buffers) - 1
