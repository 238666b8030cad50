"""A flatbuffer as records, read through the generated classes. Vectors stay views on the file."""

import struct
from typing import Any

from tflopt.errors import InputError
from tflopt.formats import schema
from tflopt.formats.schema import Field, Layout, Table
from tflopt.ir import Format, Record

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
        root = schema.table(self._format, "Model")
        try:
            return self._record(root.reader.GetRootAs(self._content, 0))
        except (struct.error, TypeError, ValueError, OverflowError) as error:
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

    def _record(self, reader: Any) -> Record:
        table = schema.table(self._format, type(reader).__name__)
        fields = {}
        for field, offset in self._present_fields(table, reader._tab.Pos):
            value = self._value(reader, field, offset)
            if value is not None:
                fields[field.name] = value
        return Record(table.name, fields)

    def _value(self, reader: Any, field: Field, offset: int) -> Any:
        if field.layout is Layout.NUMBERS:
            numbers = getattr(reader, f"{field.accessor}AsNumpy")()
            self.reach(reader._tab.Vector(offset) + numbers.nbytes)
            self._spend(numbers.nbytes if numbers.itemsize > 1 else 0)
            return numbers
        read = getattr(reader, field.accessor)
        if field.layout is Layout.TABLES:
            count = reader._tab.VectorLen(offset)
            self.reach(reader._tab.Vector(offset) + 4 * count)
            return [self._record(read(index)) for index in range(count)]
        value = read()
        if field.layout is Layout.SCALAR:
            value = self._name_of(field, value) if field.enum else value
            return None if value == field.default else value
        if field.layout is Layout.UNION:
            name = self._name_of(field, getattr(reader, f"{field.accessor}Type")())
            if name == "NONE":
                return None
            member = schema.table(self._format, name).reader()
            member.Init(value.Bytes, value.Pos)
            return self._record(member)
        if isinstance(value, bytes):
            self.reach(reader._tab.Vector(offset) + reader._tab.VectorLen(offset) + 1)
            self._spend(len(value))
            return value.decode(errors="surrogateescape")
        return self._record(value)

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
        known = (field for field in table.fields.values() if field.layout is not Layout.TAG)
        return size, [(f, offsets[f.slot]) for f in known if any(offsets[f.slot : f.slot + 1])]

    def _check_retired_data_format(self, position: int, vtable: int) -> None:
        """Circle dropped a subgraph's layout flag, which changes what every operator means."""
        flag = self._offsets(vtable)[6:7]
        if self._format is Format.CIRCLE and any(flag) and self._content[position + flag[0]]:
            raise InputError("it uses Circle's retired channels-first data format")
