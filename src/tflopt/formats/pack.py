"""Records as a flatbuffer, with the weights left out of the builder and streamed after it."""

from typing import Any, BinaryIO

import flatbuffers
import numpy as np

from tflopt.errors import InputError
from tflopt.formats import schema
from tflopt.formats.mapping import page_in, release_mapped_pages
from tflopt.formats.schema import Layout
from tflopt.ir import Array, Format, Record

ALIGNMENT = 16
_LENGTH_PREFIX = 4
_CHUNK = 32 << 20


class Tail:
    """The byte vectors that follow the structure, each one aligned and preceded by its length."""

    def __init__(self) -> None:
        self.size = 0
        self._parts: list[tuple[int, Array]] = []

    def add(self, data: Array) -> int:
        """Returns where the data starts, counted from the start of the tail."""
        padding = -(self.size + _LENGTH_PREFIX) % ALIGNMENT
        self._parts.append((padding, data))
        self.size += padding + _LENGTH_PREFIX + data.size
        return self.size - data.size

    def write(self, file: BinaryIO) -> None:
        unreleased = 0
        for padding, data in self._parts:
            # Data past 2 GB is found by offset and size, and its prefix is never read.
            file.write(bytes(padding) + (data.size % 2**32).to_bytes(_LENGTH_PREFIX, "little"))
            for start in range(0, data.size, _CHUNK):
                chunk = data[start : start + _CHUNK]
                page_in(chunk)
                file.write(chunk.data)
                unreleased += chunk.size
                if unreleased >= _CHUNK:
                    release_mapped_pages()
                    unreleased = 0


class _Builder(flatbuffers.Builder):  # type: ignore[misc]
    """Offsets count back from the builder's end, so a negative one points into the tail."""

    def __init__(self, tail: Tail) -> None:
        super().__init__()
        self.minalign = ALIGNMENT
        self._tail = tail

    def CreateNumpyVector(self, x: Array) -> int:
        if x.dtype == np.uint8:
            return _LENGTH_PREFIX - self._tail.add(x)
        return int(super().CreateNumpyVector(x))


def pack(model: Record, file_format: Format, tail: Tail) -> bytes:
    """The structure, whose size is a multiple of the alignment. Its byte vectors join `tail`."""
    builder = _Builder(tail)
    root = _generated_object(model, file_format).Pack(builder)
    builder.Finish(root, schema.IDENTIFIERS[file_format])
    return bytes(builder.Output())


def _generated_object(record: Record, file_format: Format) -> Any:
    table = schema.table(file_format, record.table)
    packer = table.packer()
    for name, value in record.fields.items():
        if value is None:
            continue
        field = table.fields.get(name)
        if field is None:
            raise inexpressible(f"the field {record.table}.{name}", file_format)
        if field.enum:
            member = value.table if field.layout is Layout.UNION else value
            if member not in field.enum.numbers:
                raise inexpressible(f"{member} as {record.table}.{name}", file_format)
            if field.layout is Layout.UNION:
                setattr(packer, f"{field.attribute}Type", field.enum.numbers[member])
            else:
                value = field.enum.numbers[member]
        if isinstance(value, Record):
            value = _generated_object(value, file_format)
        elif field.layout is Layout.TABLES:
            value = [_generated_object(item, file_format) for item in value]
        elif isinstance(value, str):
            value = value.encode(errors="surrogateescape")
        elif isinstance(value, bytes):
            value = np.frombuffer(value, np.uint8)
        setattr(packer, field.attribute, value)
    return packer


def inexpressible(what: str, file_format: Format) -> InputError:
    return InputError(f"the model uses {what}, which a .{file_format} file cannot express")
