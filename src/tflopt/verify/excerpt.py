"""A part of a graph as a model of its own, which shares the graph's tensors and weights."""

from collections.abc import Container, Iterable
from dataclasses import replace

from tflopt.ir import ABSENT, Format, Graph, Model, Op, Tensor
from tflopt.ir.calls import called_graphs


class Excerpt(Graph):
    """It is only ever written, so it keeps no edges and leaves the tensors in their own graph."""

    def __init__(
        self, results: Iterable[Tensor], given: Container[Tensor], state: Iterable[Op] = ()
    ) -> None:
        """Computes `results` from the `given` tensors, and also runs the operators of `state`.

        A given tensor may be among the results: its readers still get the given values.
        """
        super().__init__()
        self.outputs = tuple(dict.fromkeys(results))
        self.ports: dict[Tensor, Tensor] = {}
        """The input that stands for each given tensor that is needed."""
        ops = dict.fromkeys([*state, *(t.producer for t in self.outputs if t.producer)])
        waiting = list(ops)
        while waiting:
            for tensor in waiting.pop().operands:
                if tensor in given:
                    self.ports.setdefault(tensor, replace(tensor, data=None, producer=None))
                elif tensor.producer and tensor.producer not in ops:
                    ops[tensor.producer] = None
                    waiting.append(tensor.producer)
        graph = next(iter(ops)).graph if ops else None
        self.sources = [op for op in graph.ops if op in ops] if graph else []
        """The graph's own operators, in the order of `ops`."""
        self.inputs = tuple(self.ports.values())
        self._order = [
            replace(op, inputs=tuple(self.ports.get(tensor, tensor) for tensor in op.inputs))
            for op in self.sources
        ]

    def rewrite(self, ops: list[Op]) -> None:
        self._order = ops

    @property
    def tensors(self) -> list[Tensor]:
        used = [t for op in self.ops for t in (*op.inputs, *op.outputs, *op.intermediates)]
        used += [needed for tensor in used for needed in tensor.needs]
        return [t for t in dict.fromkeys((*self.inputs, *self.outputs, *used)) if t is not ABSENT]

    def model(self, file_format: Format) -> Model:
        return Model([self, *called_graphs(self.ops)], file_format)
