"""Repeats the operators of a called graph elsewhere: in its caller, or in a new graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tflopt.ir import ABSENT, Graph, Op, Shape, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.inference import MALFORMED
from tflopt.rewrite import Refusal
from tflopt.rewrite.shorthands import Shorthands

Substitutes = Mapping[Op, Callable[[], Tensor]]
"""What makes the result of some operators, in their stead."""


class Replay:
    """Maps old tensors to new ones, whose shapes are inferred afresh. Constants are made once."""

    def __init__(self, b: Shorthands) -> None:
        self.b = b
        self.values: dict[Tensor, Tensor] = {ABSENT: ABSENT}

    def __getitem__(self, old: Tensor) -> Tensor:
        if old not in self.values:
            if old.producer:
                self.repeat(old.producer)
            elif old.needs:
                raise Refusal("block-wise weights cannot move to another graph")
            else:
                self.values[old] = replace(
                    old, graph=None, origin=None, is_output=False, shares_data=True
                )
        return self.values[old]

    def run(
        self, graph: Graph, arguments: Sequence[Tensor], instead: Substitutes | None = None
    ) -> list[Tensor]:
        """The results of one call."""
        self.values.update(zip(graph.inputs, arguments, strict=True))
        for op in graph.ops:
            if instead and op in instead:
                self.values[op.output] = instead[op]()
            elif not (op.outputs and op.output.is_constant):
                self.repeat(op)
        return [self[tensor] for tensor in graph.outputs]

    def repeat(self, op: Op) -> None:
        if op.intermediates:
            raise Refusal(f"the scales inside {op.type_name} cannot move to another graph")
        inputs = tuple(self[tensor] for tensor in op.inputs)
        types = [(tensor.dtype, tensor.quant) for tensor in op.outputs]
        here = replace(op, inputs=inputs, position=self.b.position)
        results = self.b.multi_clone(here, *inputs, likes=types, shapes=_shapes(here))
        self.values.update(zip(op.outputs, results, strict=True))


def _shapes(op: Op) -> Sequence[Shape]:
    rule = spec_of(op).shape
    try:
        if rule and all(tensor.ranked for tensor in op.inputs):
            return rule(op)
    except Refusal:
        pass
    except MALFORMED as error:
        raise Refusal(f"the operands of {op.type_name} do not fit") from error
    if not all(tensor.ranked for tensor in op.outputs):
        raise Refusal(f"the rank of {op.type_name} is unknown")
    return [renewed(tensor.shape) for tensor in op.outputs]


def renewed(shape: Shape) -> Shape:
    """A dynamic size in one call says nothing about that in another."""
    return tuple(s if isinstance(s, int) else dims.unknown(dims.hint(s)) for s in shape)


def as_graph(
    name: str, b: Shorthands, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Graph:
    """What `b` has staged, as far as the outputs need it."""
    graph = Graph(name)
    graph.set_interface(inputs, outputs)
    for op in b.staged:
        graph.add(op)
    graph.remove_dead()
    return graph
