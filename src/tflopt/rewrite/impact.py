"""What a replacement would add to a graph and take from it, and the reasons to refuse that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from tflopt.errors import Refusal
from tflopt.ir import Graph, Kind, Op, Tensor
from tflopt.ir.calls import with_callees
from tflopt.ops import spec_of
from tflopt.ops.work import work

PORTABLE_RANK = 4

# About what an operator with its result takes in a file, and a constant besides its bytes.
_OPERATOR_BYTES = 128
_CONSTANT_BYTES = 64


class Impact:
    """Worked out before anything changes, in time proportional to the size of the change."""

    def __init__(self, graph: Graph, pairs: Mapping[Tensor, Tensor], staged: Sequence[Op]) -> None:
        self._graph = graph
        self._pairs = pairs
        self._needed = set(pairs.values())
        self.added: list[Op] = []
        for op in reversed(staged):
            if op.pinned or not self._needed.isdisjoint(op.outputs):
                self.added.append(op)
                self._needed.update(op.inputs, op.intermediates)
        self.added.reverse()

        self._lost_readers: Counter[Tensor] = Counter()
        self.removed: dict[Op, None] = {}
        candidates = [tensor.producer for tensor in pairs]
        while candidates:
            dying = candidates.pop()
            if dying and dying not in self.removed and self._dies(dying):
                self.removed[dying] = None
                for tensor in dict.fromkeys(chain(dying.operands, dying.intermediates)):
                    self._lost_readers[tensor] += 1
                    candidates.append(tensor.producer)

    @property
    def released(self) -> Iterable[Tensor]:
        """The tensors that lose a reader."""
        return self._lost_readers

    def is_unused(self, tensor: Tensor) -> bool:
        is_kept = tensor.is_output or tensor.is_input or tensor in self._needed
        return not is_kept and self._lost_readers[tensor] == self._graph.reader_count(tensor)

    def _dies(self, op: Op) -> bool:
        if op.pinned:
            return all(tensor in self._pairs for tensor in op.outputs)
        return all(tensor in self._pairs or self.is_unused(tensor) for tensor in op.outputs)

    def joined_readers(self) -> Iterator[tuple[Op, Op]]:
        """Each reader two of whose operands become one tensor, as it is and as it would be."""
        for old in self._pairs:
            for op in old.readers:
                if len(op.inputs) == 2 and op.inputs[0] is not op.inputs[1]:
                    first, second = (self._pairs.get(tensor, tensor) for tensor in op.inputs)
                    if first is second and op not in self.removed:
                        yield op, replace(op, inputs=(first, second))

    def refuse_repeated_work(self) -> None:
        """The pattern must die with the rewrite, unless the rewrite pays even so."""
        if any(any(op.subgraphs) for op in self.removed):
            return  # A call's operands are no pattern, and its work is not in the operator.
        # Shape arithmetic, and what it measures, is no part of a pattern.
        readers = (op for op in self.removed if op.kind not in (Kind.SHAPE, Kind.RANK))
        for tensor in (tensor for op in readers for tensor in op.operands if tensor.sizes is None):
            is_inner = tensor.producer and tensor.producer not in self.removed
            if is_inner and tensor not in self._needed and not tensor.is_constant:
                if sum(map(work, self.added)) > sum(map(work, self.removed)):
                    raise Refusal("an inner tensor has another reader, so work would be repeated")
                return

    def refuse_higher_rank(self) -> None:
        if _highest_rank(self.added) > max(
            _highest_rank(with_callees(self.removed)), PORTABLE_RANK
        ):
            raise Refusal("the rank would rise above what kernels take")

    def refuse_misshapen_bias(self) -> None:
        """Some kernels take a bias of any shape, and others only a vector."""
        for op in self.added:
            weights = spec_of(op).weights
            if weights and (bias := op.optional(weights.bias)) and bias.rank != 1:
                raise Refusal("a new layer's bias would not be a vector")

    @cached_property
    def constant_bytes(self) -> tuple[int, int]:
        """Those that come, and those that go."""
        new = [t for t in self._needed if t.graph is None and t.data is not None]
        gone = [t for t in self.released if t.data is not None and self.is_unused(t)]
        spent = sum(max(t.nbytes - _CONSTANT_BYTES, 0) for t in new if not t.shares_data)
        return spent, sum(t.nbytes for t in gone if not t.shares_data)

    def refuse_growth(self) -> None:
        """New constants must be paid for by the constants and operators that go."""
        spent, saved = self.constant_bytes
        if spent > saved * 1.01 + _OPERATOR_BYTES * max(len(self.removed) - len(self.added), 0):
            raise Refusal("the file would grow")


def _highest_rank(ops: Iterable[Op]) -> int:
    return max((tensor.rank for op in ops for tensor in op.inputs + op.outputs), default=0)
