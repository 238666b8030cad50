"""A value in a graph."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from tflopt.errors import Refusal
from tflopt.ir import dims
from tflopt.ir.constant import Constant
from tflopt.ir.dims import Shape
from tflopt.ir.dtype import Array, DType
from tflopt.ir.kind import Kind
from tflopt.ir.quant import Quant
from tflopt.ir.sparsity import densify

if TYPE_CHECKING:
    from tflopt.ir.graph import Graph
    from tflopt.ir.op import Op


def buffer_of(data: Array) -> Hashable:
    """Where the bytes lie. Tensors that agree in this are written with one buffer."""
    return data.ctypes.data, data.size


class Origin(NamedTuple):
    """The tensor of the loaded file whose values a tensor holds.

    `views` lead from the loaded tensor to this one: ("transpose", perm), ("reshape", shape) with
    -1 for a dynamic size, or ("channels", the positions that it keeps along the last axis).
    """

    graph: int
    tensor: int
    views: tuple[tuple[str, tuple[int, ...]], ...] = ()

    def viewed(self, how: str, argument: tuple[int, ...]) -> Origin:
        return self._replace(views=(*self.views, (how, argument)))


@dataclass(eq=False, slots=True, repr=False)
class Tensor:
    """Its identity is the object: names need not be unique, and only `Graph` links it."""

    name: str
    dtype: DType
    shape: Shape
    quant: Quant | None = None
    data: Array | None = None
    """Read-only bytes. Those of a loaded tensor are a view on the file."""

    ranked: bool = True
    """False when not even the rank is known. `shape` then means nothing."""
    is_variable: bool = False
    opaque: bool = False
    """Whether `quant` and `data` fail to describe it: block-wise, compressed or external."""
    shares_data: bool = False
    """Whether another tensor has the same buffer, so that dropping this one saves nothing."""
    sizes: Array | None = None
    """The values of a small integer tensor that follow from shapes, as numbers and symbols."""
    stored: Mapping[str, Any] = field(default_factory=dict)
    """The fields of a loaded tensor. They are written back in preference to derived ones."""
    needs: tuple[Tensor, ...] = ()
    """The tensors that hold its block-wise scales and zero points."""
    origin: Origin | None = None

    graph: Graph | None = None
    producer: Op | None = None
    is_input: bool = False
    is_output: bool = False

    @classmethod
    def holding(cls, constant: Constant, name: str = "") -> Tensor:
        """A new tensor with the stored values of `constant`."""
        data = constant.dtype.pack(constant.stored)
        return cls(name, constant.dtype, constant.shape, constant.quant, data)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return self.ranked and dims.is_static(self.shape)

    @property
    def static_shape(self) -> tuple[int, ...]:
        """The shape as numbers; refuses a dynamic one."""
        return dims.all_fixed(self.shape)

    @property
    def elements(self) -> int:
        """How many values it has, with dynamic axes at their placeholder sizes."""
        return prod(dims.hints(self.shape))

    @property
    def nbytes(self) -> int:
        return self.dtype.byte_count(self.elements) if self.data is None else self.data.size

    @property
    def readers(self) -> list[Op]:
        """The operators that read it, each once. See `sole_reader` before you assume no others."""
        return self.graph.readers(self) if self.graph else []

    @property
    def sole_reader(self) -> Op | None:
        """The one operator that reads it, if the caller of the graph does not read it too."""
        if self.is_output or not self.graph or self.graph.reader_count(self) != 1:
            return None
        return next(iter(self.readers), None)

    def made_by(self, *kinds: Kind, fused: bool = False) -> Op | None:
        """Its producer, if that is of one of these kinds and a pattern may look through it.

        A producer with a fused activation matches only with `fused`.
        """
        op = self.producer
        if op is None or op.kind not in kinds or not op.is_plain:
            return None
        return op if fused or op.activation == "NONE" else None

    @property
    def is_literal(self) -> bool:
        """Whether the file holds its values, with no operator in between."""
        return self.data is not None and not (self.producer or self.is_input or self.is_variable)

    @property
    def is_constant(self) -> bool:
        """Whether it is a literal, or a literal behind DEQUANTIZE and DENSIFY."""
        return self._storage().is_literal

    @property
    def constant(self) -> Constant | None:
        """Its values, seen through DEQUANTIZE and DENSIFY, if they are fixed and readable."""
        source = self._storage()
        if source.data is None or not source.is_literal or source.opaque or not source.dtype.numpy:
            return None
        values, shape = source.dtype.unpack(source.data), source.static_shape
        if sparsity := source.stored.get("sparsity"):
            if source is self:
                return None  # Its reader has a sparse kernel, which an edit would lose.
            if (dense := densify(values, shape, sparsity)) is None:
                return None
            values = dense
        values = values.ravel()[: prod(shape)].reshape(shape)
        return Constant(values, source.dtype, source.quant, source.dtype is not self.dtype)

    def require_constant(self) -> Constant:
        if (constant := self.constant) is None:
            raise Refusal(f"'{self.name}' is not a constant")
        return constant

    @property
    def scalar(self) -> float | None:
        """The real value of a constant whose elements are all the same."""
        constant = self.constant
        return constant.uniform if constant else None

    def spans_like(self, other: Tensor) -> bool:
        """Whether both are quantized to the same real values, as INT8 and UINT8 can be."""
        a, b = self.quant, other.quant
        if not (a and b) or a.per_axis or b.per_axis or a.scale != b.scale:
            return False
        return a.real_range(self.dtype) == b.real_range(other.dtype)

    def forget_stored_shape(self) -> None:
        """Makes the file state `shape`, and not what was loaded."""
        self.stored = {k: v for k, v in self.stored.items() if not k.startswith("shape")}

    def _storage(self) -> Tensor:
        source = self
        while (op := source.producer) and op.kind in _DECODERS and op.inputs:
            source = op.inputs[0]
        return source

    def __repr__(self) -> str:
        return f"<{self.name}: {self.dtype}{list(self.shape)}>"


_DECODERS = (Kind.DEQUANTIZE, Kind.DENSIFY)

ABSENT = Tensor("(absent)", DType.FLOAT32, ())
"""Stands for an optional operand that is left out."""
