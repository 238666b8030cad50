"""One subgraph: a networkx DAG of operators and tensors, and the only code that changes it."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import networkx as nx

from tflopt.ir.op import Op
from tflopt.ir.tensor import ABSENT, Tensor

Node = Op | Tensor


class Graph:
    """Data edges are keyed by operand position, so MUL(x, x) has two.

    Other edges tie scale tensors and intermediates to their users, and chain the pinned operators.
    """

    def __init__(self, name: str = "", stored: Mapping[str, Any] | None = None) -> None:
        self.name = name
        self.stored = {} if stored is None else stored
        self.dag: nx.MultiDiGraph[Node] = nx.MultiDiGraph()
        self.inputs: tuple[Tensor, ...] = ()
        self.outputs: tuple[Tensor, ...] = ()
        self.exposed: tuple[Tensor, ...] = ()
        """Tensors that a signature hands out although they are not among the outputs."""
        self.control_edges: list[tuple[Op, Op]] = []
        """Orderings that the file's metadata asks for."""
        self._names: set[str] = set()
        self._name_counts: Counter[str] = Counter()
        self._serials = itertools.count()
        self._order: list[Op] | None = None

    @property
    def tensors(self) -> list[Tensor]:
        """In the order in which they are written."""
        return [node for node in self.dag if isinstance(node, Tensor)]

    @property
    def ops(self) -> list[Op]:
        """In execution order, which is the file's wherever the edges allow it."""
        if self._order is None:
            self._order = self._sorted_ops()
        return self._order

    def readers(self, tensor: Tensor) -> list[Op]:
        return [node for node in self.dag.successors(tensor) if isinstance(node, Op)]

    def reader_count(self, tensor: Tensor) -> int:
        """How many operators and tensors need it, in constant time."""
        return len(self.dag.succ[tensor])

    def set_interface(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> None:
        for tensor in self.inputs + self.outputs:
            tensor.is_input = tensor.is_output = False
        self.inputs, self.outputs = tuple(inputs), tuple(outputs)
        for tensor in self.inputs:
            self.add_tensor(tensor).is_input = True
        for tensor in self.outputs + self.exposed:
            self.add_tensor(tensor).is_output = True

    def add_tensor(self, tensor: Tensor) -> Tensor:
        if tensor.graph is not self:
            assert tensor.graph is None, f"{tensor} belongs to another graph"
            if not tensor.name and not tensor.stored:
                stem = tensor.producer.kind.lower() if tensor.producer else "const"
                tensor.name = self.unused_name(stem)
            tensor.graph = self
            self._names.add(tensor.name)
            self.dag.add_node(tensor)
        return tensor

    def tie(self, tensor: Tensor) -> None:
        """Keeps what `tensor` needs alive for as long as it lives."""
        for needed in tensor.needs:
            self.dag.add_edge(self.add_tensor(needed), tensor, "needs")

    def add(self, op: Op) -> Op:
        """Adds an operator and those of its tensors that are new. Its outputs must be unmade."""
        op.graph, op.serial = self, next(self._serials)
        self.dag.add_node(op)
        for index, tensor in enumerate(op.inputs):
            if tensor is not ABSENT:
                self.dag.add_edge(self.add_tensor(tensor), op, index)
        for tensor in op.intermediates:
            self.dag.add_edge(self.add_tensor(tensor), op, "needs")
        for index, tensor in enumerate(op.outputs):
            tensor.producer = op
            self.dag.add_edge(op, self.add_tensor(tensor), index)
        self._order = None
        return op

    def remove(self, node: Node) -> None:
        if isinstance(node, Op):
            for tensor in node.outputs:
                if tensor.producer is node:
                    tensor.producer = None
            self._order = None
        node.graph = None
        self.dag.remove_node(node)

    def redirect(self, old: Tensor, new: Tensor) -> None:
        """Makes every operator that reads `old` read `new`."""
        self.add_tensor(new)
        for op in self.readers(old):
            inputs = list(op.inputs)
            keys: Iterable[object] = self.dag[old][op]
            for index in sorted(key for key in keys if isinstance(key, int)):
                self.dag.remove_edge(old, op, index)
                self.dag.add_edge(new, op, index)
                inputs[index] = new
            op.inputs = tuple(inputs)
        self._order = None

    def swap_producers(self, first: Tensor, second: Tensor) -> None:
        """Makes the producer of each tensor write the other."""
        places = [(op, op.outputs.index(t)) for t in (first, second) if (op := t.producer)]
        assert len(places) == 2, "both tensors need a producer"
        for (op, index), old, new in zip(places, (first, second), (second, first), strict=True):
            self.dag.remove_edge(op, old, index)
            self.dag.add_edge(op, new, index)
            op.outputs = (*op.outputs[:index], new, *op.outputs[index + 1 :])
            new.producer = op
        self._order = None

    def detach(self, tensor: Tensor) -> None:
        """Takes a tensor from its producer, which writes a spare one instead."""
        op = tensor.producer
        assert op, "only a result can be detached"
        index = op.outputs.index(tensor)
        spare = Tensor("", tensor.dtype, tensor.shape, tensor.quant, producer=op)
        self.dag.remove_edge(op, tensor, index)
        self.dag.add_edge(op, self.add_tensor(spare), index)
        op.outputs = (*op.outputs[:index], spare, *op.outputs[index + 1 :])
        tensor.producer = None
        self._order = None

    def make_literal(self, tensor: Tensor, literal: Tensor) -> None:
        """Gives a result the bytes of `literal`, in place of its producer."""
        self.detach(tensor)
        tensor.data, tensor.shares_data = literal.data, literal.graph is not None
        # A stored shape may be stale or dynamic, and must now agree with the bytes.
        tensor.forget_stored_shape()

    def reorder(self, ops: Sequence[Op]) -> None:
        """Sets the execution order. It must keep the pinned operators in their order."""
        for position, op in enumerate(ops):
            op.position = position
        self._order = None

    def remove_dead(self) -> list[Op]:
        """Removes all that no output and no side effect depends on, and returns the operators."""
        pinned = [op for op in self.ops if op.pinned]
        roots: list[Node] = [*self.inputs, *self.outputs, *self.exposed, *pinned]
        live = set(itertools.chain(*nx.bfs_layers(self.dag.reverse(copy=False), roots)))
        live.update(tensor for op in self.ops if op in live for tensor in op.outputs)
        dead = [node for node in self.dag if node not in live]
        for node in dead:
            self.remove(node)
        return [node for node in dead if isinstance(node, Op)]

    def unused_name(self, stem: str) -> str:
        """A name that no tensor of this graph has or had, so that an old name keeps its meaning."""
        while (name := f"{stem}_{self._name_counts[stem]}") in self._names:
            self._name_counts[stem] += 1
        self._names.add(name)
        return name

    def _sorted_ops(self) -> list[Op]:
        ops = sorted((node for node in self.dag if isinstance(node, Op)), key=_place)
        for before, after in itertools.pairwise(op for op in ops if op.pinned):
            self.dag.add_edge(before, after, "order")
        if _is_topological(ops):
            return ops
        nodes = nx.lexicographical_topological_sort(self.dag, key=_place)
        return [node for node in nodes if isinstance(node, Op)]

    def __repr__(self) -> str:
        return f"<graph {self.name}>"


def _place(node: Node) -> tuple[int, int]:
    return (node.position, node.serial) if isinstance(node, Op) else (-1, -1)


def _is_topological(ops: list[Op]) -> bool:
    done: set[Op | None] = {None}
    for op in ops:
        for tensor in op.inputs:
            if tensor.producer not in done:
                return False
        done.add(op)
    return True
