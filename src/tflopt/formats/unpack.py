"""A flatbuffer as records, laid out as the generated classes say. Vectors are views on it."""

import struct
from typing import Any

import numpy as np

from tflopt.errors import InputError
from tflopt.formats import schema
from tflopt.formats.schema import Field, Layout, Table
from tflopt.ir import Format, Record

_OFFSET = struct.Struct("<I")
_NEWER = "it may come from a newer schema"

# Tables may be shared, so a small file could otherwise unfold into billions of them.
_MOST_SHARING = 4
_SPARE_BYTES = 1 << 16
_LEAST_TABLE_BYTES = 8


class Unpacker:
    def __init__(self, content: memoryview, file_format: Format) -> None:
        self._content = content
        self._format = file_format
        self._vtables: dict[tuple[Table, int], tuple[int, list[tuple[Field, int]]]] = {}
        self._allowance = _SPARE_BYTES + _MOST_SHARING * len(content)
        self.extent = 0
        """Where the last thing that was read ends."""

    def model(self) -> Record:
        try:
            return self._record("Model", self._follow(0))
        except (struct.error, IndexError, ValueError, OverflowError) as error:
            raise InputError("it is truncated or damaged: an offset leads out of it") from error

    def reach(self, end: int) -> None:
        if end > self.extent:
            if end > len(self._content):
                raise InputError("it is truncated or damaged: data lies past its end")
            self.extent = end

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise InputError("it is damaged: it lists more tables than its size allows")

    def _follow(self, position: int) -> int:
        offset: int = _OFFSET.unpack_from(self._content, position)[0]
        return position + offset

    def _record(self, name: str, position: int) -> Record:
        fields, tag = {}, 0
        for field, offset in self._present_fields(schema.table(self._format, name), position):
            if field.layout is Layout.SCALAR:
                (value,) = field.element.unpack_from(self._content, position + offset)
                value = self._name_of(field, value) if field.enum else value
                if value != field.default:
                    fields[field.name] = value
            elif field.layout is Layout.TAG:  # It comes just before its union.
                (tag,) = field.element.unpack_from(self._content, position + offset)
            elif field.layout is not Layout.UNION:
                fields[field.name] = self._referent(field, self._follow(position + offset))
            elif tag:
                member, tag = self._name_of(field, tag), 0
                fields[field.name] = self._record(member, self._follow(position + offset))
        return Record(name, fields)

    def _referent(self, field: Field, position: int) -> Any:
        if field.layout is Layout.TABLE:
            return self._record(field.element, position)
        (count,), start = _OFFSET.unpack_from(self._content, position), position + _OFFSET.size
        if field.layout is Layout.NUMBERS:
            size = count * field.element.itemsize
            self.reach(start + size)
            self._spend(size if size > count else 0)  # Bytes are never unfolded.
            return np.frombuffer(self._content, field.element, count, start)
        if field.layout is Layout.STRING:
            self.reach(start + count + 1)
            self._spend(count)
            return str(self._content[start : start + count], "utf-8", "surrogateescape")
        places = range(start, start + count * _OFFSET.size, _OFFSET.size)
        self.reach(places.stop)
        return [self._record(field.element, self._follow(place)) for place in places]

    def _name_of(self, field: Field, number: int) -> str:
        if not field.enum or number not in field.enum.names:
            raise InputError(f"its field '{field.name}' has the unknown value {number}; {_NEWER}")
        return field.enum.names[number]

    def _present_fields(self, table: Table, position: int) -> list[tuple[Field, int]]:
        vtable = position - struct.unpack_from("<i", self._content, position)[0]
        if (table, vtable) not in self._vtables:
            self._vtables[table, vtable] = self._check_vtable(table, vtable)
        size, fields = self._vtables[table, vtable]
        self.reach(position + size)
        self._spend(max(size, _LEAST_TABLE_BYTES))
        if table.name == "SubGraph":
            self._check_retired_data_format(position, vtable)
        return fields

    def _offsets(self, vtable: int) -> tuple[int, ...]:
        """The size of a table, and the offset of each of its slots."""
        if vtable < 0:
            raise ValueError("negative offset")
        (length,) = struct.unpack_from("<H", self._content, vtable)
        self.reach(vtable + length)
        return struct.unpack_from(f"<{length // 2 - 1}H", self._content, vtable + 2)

    def _check_vtable(self, table: Table, vtable: int) -> tuple[int, list[tuple[Field, int]]]:
        """Generated code skips fields that it does not know, and they would be lost."""
        size, *offsets = self._offsets(vtable)
        if any(offsets[table.slot_count :]):
            raise InputError(f"its {table.name} table has an unknown field; {_NEWER}")
        known = table.fields.values()
        return size, [(f, offsets[f.slot]) for f in known if any(offsets[f.slot : f.slot + 1])]

    def _check_retired_data_format(self, position: int, vtable: int) -> None:
        """Circle dropped a subgraph's layout flag, which changes what every operator means."""
        flag = self._offsets(vtable)[6:7]
        if self._format is Format.CIRCLE and any(flag) and self._content[position + flag[0]]:
            raise InputError("it uses Circle's retired channels-first data format")
