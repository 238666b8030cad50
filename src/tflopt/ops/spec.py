"""The columns of the operator table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tflopt.ir import Array, DType, Op, Shape, Tensor

ShapeRule = Callable[[Op], Sequence[Shape]]
"""Gives the shape of each output, or refuses when that depends on run-time values."""

Evaluator = Callable[..., Array | list[Array]]
"""Takes the operator and one array for each operand. Fused activations are not its concern."""


class Weights(NamedTuple):
    """Where a layer has its filter and its bias."""

    filter: int
    bias: int
    output_axis: int
    """The filter's axis of output channels."""


@dataclass(frozen=True)
class Spec:
    shape: ShapeRule | None = None
    evaluate: Evaluator | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """What a new operator gets unless told otherwise. The schema's defaults are often useless."""
    dtype: DType | str | None = None
    """The result's type, or the option that names it. None: that of the first data operand."""
    data: tuple[int, ...] | None = (0,)
    """The operands that are data, not shapes, axes or weights. None: all of them."""

    elementwise: bool = False
    """Each result depends only on the operands' elements at its position, after broadcasting."""
    commutative: bool = False
    copies: bool = False
    """Each result is one of the data's elements, unchanged, so quantization passes through."""
    reshapes: bool = False
    """The result is the data's elements in the same order."""
    reduces: bool = False
    """Operand 1 lists the axes to reduce."""
    fuses_activation: bool = False
    """Every runtime applies a fused clamp. Some other operators have the field and ignore it."""
    weights: Weights | None = None
    side_effects: bool = False
    circle_only: bool = False
    trusts_file: bool = False
    """The kernel takes a result's shape from the file, if that states a static one."""
    cost: int = 1
    """Rough work for each element, in multiply-accumulates. Layers with weights are counted."""

    def data_of(self, op: Op) -> list[Tensor]:
        if self.data is None:
            return op.operands
        return [tensor for index in self.data if (tensor := op.optional(index))]

    def result_type(self, op: Op) -> DType:
        if self.dtype is None:
            return self.data_of(op)[0].dtype
        return self.dtype if isinstance(self.dtype, DType) else DType[op.options[self.dtype]]
