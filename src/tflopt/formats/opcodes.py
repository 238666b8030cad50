"""Operator codes, which each format spreads over two fields in its own way."""

from typing import NamedTuple

from tflopt.errors import InputError
from tflopt.formats import schema
from tflopt.formats.pack import inexpressible
from tflopt.ir import Format, Kind, Record

_SEE_WIDE_FIELD = 127

_COMPILED_FOR = {
    "DISPATCH_OP": "an NPU",
    "ethos-u": "the Ethos-U NPU",
    "edgetpu-custom-op": "the Edge TPU",
}


class Opcode(NamedTuple):
    kind: Kind
    custom_code: str
    version: int


def read_opcode(record: Record, file_format: Format) -> Opcode:
    narrow = record.fields.get("deprecated_builtin_code", 0)
    wide = record.fields.get("builtin_code", 0)
    # Circle's own codes are negative, so the larger field is not always the real one.
    number = narrow if file_format is Format.CIRCLE and narrow < 0 else max(narrow, wide)
    name = schema.enumeration(file_format, "BuiltinOperator").names.get(number, "")
    if name not in Kind.__members__:
        raise InputError(f"it has the unknown operator {number}; it may come from a newer schema")
    return Opcode(Kind[name], record.fields.get("custom_code", ""), record.fields.get("version", 1))


def refuse_compiled(custom_code: str) -> None:
    """Such operators hold bytecode for this exact file, some of it found by file offset."""
    if device := _COMPILED_FOR.get(custom_code):
        raise InputError(f"it is already compiled for {device}; optimize before compiling")


def opcode_record(opcode: Opcode, file_format: Format) -> Record:
    number = schema.enumeration(file_format, "BuiltinOperator").numbers.get(opcode.kind)
    if number is None:
        raise inexpressible(f"Circle's {opcode.kind} operator", file_format)
    fields = {
        "deprecated_builtin_code": min(number, _SEE_WIDE_FIELD),
        "builtin_code": number,
        "custom_code": opcode.custom_code or None,
        "version": opcode.version,
    }
    return Record("OperatorCode", fields)
