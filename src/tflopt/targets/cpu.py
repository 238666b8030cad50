"""The lowest latency on LiteRT with XNNPACK."""

from functools import cached_property

from tflopt.ir import Kind, Op
from tflopt.targets.cpu_cost import NOISE, total_cost
from tflopt.targets.cpu_support import fallback_reason
from tflopt.targets.target import Change, Target

# About what the operators that stand in for one that falls back add to a file.
_STAND_IN_BYTES = {Kind.MIRROR_PAD: 1600}
_USUAL_STAND_IN_BYTES = 500


class Cpu(Target):
    name = "cpu"

    def refusal(self, op: Op) -> str | None:
        return fallback_reason(op)

    def objection(self, change: Change) -> str | None:
        """The rules for this target ask for a clear gain, so nothing that passes undoes them."""
        if any(any(op.subgraphs) for op in (*change.removed, *change.added)):
            return None  # The cost model does not look into the graphs that an operator calls.
        loss = total_cost(change.added) - total_cost(change.removed)
        if loss > NOISE / 2:
            return "it would be slower on XNNPACK"
        return None if loss < -NOISE else super().objection(change)

    @cached_property
    def has_room_for_stand_ins(self) -> bool:
        """Whether replacing every operator that falls back keeps the file within 1% and 4 KB.

        It is all or none, so that a second run decides as the first did.
        """
        left = (op for op in self.model.ops if self.refusal(op))
        needed = sum(_STAND_IN_BYTES.get(op.kind, _USUAL_STAND_IN_BYTES) for op in left)
        tensors = (tensor for graph in self.model.graphs for tensor in graph.tensors)
        return needed <= sum(t.nbytes for t in tensors if t.is_literal) / 100 + 4096
