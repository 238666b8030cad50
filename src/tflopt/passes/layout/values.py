"""A graph without its reshapes and transposes: values, and the layouts asked of them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tflopt.ir import Op, Tensor
from tflopt.ir.views import View
from tflopt.passes.movement.moves import view_of
from tflopt.rewrite import Refusal


class Use(NamedTuple):
    """An operator that makes or reads a value. Without one, the graph's caller does."""

    op: Op | None
    tensor: Tensor
    is_read: bool


@dataclass(eq=False)
class Value:
    """A tensor, with all that reshapes and transposes make of it."""

    root: Tensor
    views: dict[Tensor, View] = field(default_factory=dict)
    moves: list[Op] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    late: set[Tensor] = field(default_factory=set)
    """Those that wait for a computed shape, which may come from the value's own readers."""


class Values:
    """Finds values on demand. Clear it after each change to the graph."""

    def __init__(self) -> None:
        self._known: dict[Tensor, Value] = {}

    def clear(self) -> None:
        self._known.clear()

    def of(self, tensor: Tensor) -> Value:
        if tensor not in self._known:
            top = tensor
            while (op := top.producer) and view_of(op) and not op.input.is_constant:
                top = op.input
            roots = [top]
            for root in roots:
                roots += self._gather(root)
        return self._known[tensor]

    def _gather(self, root: Tensor) -> list[Tensor]:
        """Returns the moved tensors that no single view expresses. They are values of their own."""
        value = Value(root, {root: View.reshaping(root.shape)})
        value.uses.append(Use(root.producer, root, is_read=False))
        members, others = [root], list[Tensor]()
        for tensor in members:
            self._known[tensor] = value
            if tensor.is_output:
                value.uses.append(Use(None, tensor, is_read=True))
            for op in tensor.readers:
                step = view_of(op) if op.input is tensor else None
                if step and (view := _composed(value.views[tensor], step)):
                    value.views[op.output] = view
                    value.moves.append(op)
                    members.append(op.output)
                    if tensor in value.late or not all(t.is_constant for t in op.operands[1:]):
                        value.late.add(op.output)
                else:
                    value.uses.append(Use(op, tensor, is_read=True))
                    others += op.outputs if step else ()
        return others


def _composed(first: View, second: View) -> View | None:
    try:
        return first.then(second)
    except Refusal:
        return None
