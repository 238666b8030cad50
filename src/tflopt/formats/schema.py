"""What the generated classes of a schema reveal about its tables, found by reflection."""

from __future__ import annotations

import importlib
import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

from flatbuffers.number_types import to_numpy_type

from tflopt.ir import Format

IDENTIFIERS = {Format.TFLITE: b"TFL3", Format.CIRCLE: b"CIR0"}

_RENAMED = {
    "fused_activation_function": "activation",
    "adjoint_lhs": "adj_x",
    "adjoint_rhs": "adj_y",
}

# Generated code has plain integers for enums and union tags, so their types are listed here.
_TYPE_FIELDS = (
    "Tensor.type", "VariantSubType.type", "in_data_type", "out_data_type", "output_type",
    "out_type", "idx_out_type", "key_dtype", "value_dtype", "quantized_bias_type",
)  # fmt: skip
_ENUMS = dict.fromkeys(_TYPE_FIELDS, "TensorType") | {
    "activation": "ActivationFunctionType",
    "padding": "Padding",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
    "MirrorPadOptions.mode": "MirrorPadMode",
    "RoPEOptions.mode": "RoPEMode",
    "DimensionMetadata.format": "DimensionType",
    "compression_type": "CompressionType",
    "builtin_options": "BuiltinOptions",
    "builtin_options2": "BuiltinOptions2",
    "details": "QuantizationDetails",
    "array_segments": "SparseIndexVector",
    "array_indices": "SparseIndexVector",
}


class Layout(Enum):
    SCALAR = auto()
    NUMBERS = auto()
    TABLES = auto()
    UNION = auto()
    TAG = auto()
    TABLE = auto()
    STRING = auto()


@dataclass(frozen=True)
class Enumeration:
    numbers: dict[str, int]
    names: dict[int, str]


@dataclass(frozen=True)
class Field:
    name: str
    attribute: str
    """Its name on the generated object class."""
    slot: int
    layout: Layout
    element: Any
    """A scalar's `Struct`, the numpy type of numbers, or the name of a table."""
    default: Any
    enum: Enumeration | None


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    packer: Any
    fields: dict[str, Field]
    slot_count: int

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: field.default for name, field in self.fields.items()}


class _SlotSpy:
    """Takes a builder's place, to see the number that generated code passes first."""

    number = 0

    def __getattr__(self, method: str) -> Any:
        return lambda number, *rest: setattr(self, "number", number)


class _ReadSpy:
    """Takes a buffer's place, to see what kind of value a generated accessor reads."""

    Bytes, Pos = b"", 0
    flags: Any = None

    def Get(self, flags: Any, offset: int) -> int:
        self.flags = flags
        return 0

    GetVectorAsNumpy = Get

    def String(self, offset: int) -> bytes:
        return b""

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: 4  # Any offset that says "present".


def _module(file_format: Format, name: str) -> Any:
    if file_format is Format.TFLITE:
        return importlib.import_module("ai_edge_litert.schema_py_generated")
    return getattr(importlib.import_module("circle_schema.v0_10.circle"), name, None)


@cache
def enumeration(file_format: Format, name: str) -> Enumeration:
    members = vars(getattr(_module(file_format, name), name))
    numbers = {member: number for member, number in members.items() if not member.startswith("_")}
    return Enumeration(numbers, {number: member for member, number in numbers.items()})


@cache
def table(file_format: Format, name: str) -> Table:
    module = _module(file_format, name)
    reader, packer = getattr(module, name), getattr(module, f"{name}T")
    defaults = vars(packer())
    spy = _SlotSpy()
    fields = {}
    for attribute, default in defaults.items():
        accessor = attribute[0].upper() + attribute[1:]
        snake = re.sub("(?=[A-Z])", "_", attribute).lower()
        snake = _RENAMED.get(snake, snake)
        getattr(module, f"{name}Add{accessor}")(spy, 0)
        enum_name = _ENUMS.get(f"{name}.{snake}") or _ENUMS.get(snake)
        enum = enumeration(file_format, enum_name) if enum_name else None
        layout, element = _layout(reader(), accessor, attribute, defaults)
        if enum and layout is Layout.SCALAR:
            default = enum.names[default]
        fields[snake] = Field(snake, attribute, spy.number, layout, element, default, enum)
    getattr(module, f"{name}Start")(spy)
    return Table(name, packer, fields, slot_count=spy.number)


def _layout(
    reader: Any, accessor: str, attribute: str, defaults: dict[str, Any]
) -> tuple[Layout, Any]:
    spy = reader._tab = _ReadSpy()
    if read_numbers := getattr(reader, f"{accessor}AsNumpy", None):
        read_numbers()
        return Layout.NUMBERS, to_numpy_type(spy.flags)
    if hasattr(reader, f"{accessor}Length"):
        return Layout.TABLES, type(getattr(reader, accessor)(0)).__name__
    if f"{attribute}Type" in defaults:
        return Layout.UNION, None
    value = getattr(reader, accessor)()
    if spy.flags is None:
        return (Layout.STRING, None) if value == b"" else (Layout.TABLE, type(value).__name__)
    is_tag = attribute.endswith("Type") and attribute.removesuffix("Type") in defaults
    return Layout.TAG if is_tag else Layout.SCALAR, spy.flags.packer_type
