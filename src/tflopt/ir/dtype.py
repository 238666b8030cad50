"""Element types, and how their values lie in bytes."""

from __future__ import annotations

from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class DType(StrEnum):
    """An element type, with its width in bits and the numpy type that holds its values."""

    bits: int | None
    numpy: np.dtype[Any] | None

    def __new__(cls, name: str, bits: int | None = None, numpy: str | None = None) -> DType:
        member = str.__new__(cls, name)
        member._value_ = name
        member.bits = bits
        member.numpy = np.dtype(numpy) if numpy else None
        return member

    FLOAT32 = "FLOAT32", 32, "float32"
    FLOAT16 = "FLOAT16", 16, "float16"
    FLOAT64 = "FLOAT64", 64, "float64"
    INT8 = "INT8", 8, "int8"
    INT16 = "INT16", 16, "int16"
    INT32 = "INT32", 32, "int32"
    INT64 = "INT64", 64, "int64"
    UINT8 = "UINT8", 8, "uint8"
    UINT16 = "UINT16", 16, "uint16"
    UINT32 = "UINT32", 32, "uint32"
    UINT64 = "UINT64", 64, "uint64"
    BOOL = "BOOL", 8, "bool"
    COMPLEX64 = "COMPLEX64", 64, "complex64"
    COMPLEX128 = "COMPLEX128", 128, "complex128"
    INT4 = "INT4", 4, "int8"
    UINT4 = "UINT4", 4, "uint8"
    INT2 = "INT2", 2, "int8"
    BFLOAT16 = "BFLOAT16", 16
    FLOAT8_E4M3FN = "FLOAT8_E4M3FN", 8
    FLOAT8_E5M2 = "FLOAT8_E5M2", 8
    STRING = "STRING"
    RESOURCE = "RESOURCE"
    VARIANT = "VARIANT"
    GGML_Q4_0 = "GGML_Q4_0"
    GGML_Q4_1 = "GGML_Q4_1"
    GGML_Q8_0 = "GGML_Q8_0"
    GGML_Q8_1 = "GGML_Q8_1"
    MXFP4 = "MXFP4"
    MXINT8 = "MXINT8"

    @classmethod
    def of(cls, array: Array) -> DType:
        return _named_like(array.dtype)

    @property
    def is_float(self) -> bool:
        return "FLOAT" in self

    @property
    def is_integer(self) -> bool:
        return self.startswith(("INT", "UINT"))

    @property
    def limits(self) -> tuple[int, int]:
        """The lowest and the highest value of an integer type."""
        count = 1 << (self.bits or 0)
        return (0, count - 1) if self.startswith("U") else (-count // 2, count // 2 - 1)

    def byte_count(self, elements: int) -> int:
        """The size of so many values, or 0 for a type without a fixed width."""
        return (elements * (self.bits or 0) + 7) // 8

    def unpack(self, data: Array) -> Array:
        """Bytes as a flat array: a view, unless several values share a byte."""
        assert self.bits and self.numpy
        if self.bits >= 8:
            return data.view(self.numpy)
        # The first value is in the low bits. Shifting to the top and back extends the sign.
        to_top = np.arange(8 - self.bits, -1, -self.bits, dtype=np.uint8)
        return np.ravel((data[:, None] << to_top).view(self.numpy) >> (8 - self.bits))

    def pack(self, values: Array) -> Array:
        """The inverse of `unpack`, as read-only bytes."""
        assert self.bits
        data = np.ascontiguousarray(values, self.numpy).reshape(-1).view(np.uint8)
        if self.bits < 8:
            shifts = np.arange(0, 8, self.bits, dtype=np.uint8)
            fields = np.pad(data & ((1 << self.bits) - 1), (0, -data.size % shifts.size))
            data = np.bitwise_or.reduce(fields.reshape(-1, shifts.size) << shifts, axis=1)
        data.flags.writeable = False
        return data


@cache
def _named_like(dtype: np.dtype[Any]) -> DType:
    return DType[dtype.name.upper()]
