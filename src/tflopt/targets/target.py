"""What the engine asks of a target."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from tflopt.ir import DType, Kind, Model, Op, Tensor
from tflopt.ops.releases import Release, first_release

Judge = Callable[[Op], str | None]
"""Says why an operator is refused, or gives None for one that is taken."""


class Change(NamedTuple):
    """What a rewrite is about to do."""

    removed: Sequence[Op]
    added: Sequence[Op]

    def newly_refused(self, judge: Judge) -> str | None:
        """What `judge` has against a new operator, unless as much goes for the same reason."""
        added = Counter(_complaints(self.added, judge))
        if added and (removed := Counter(_complaints(self.removed, judge))):
            lasting = (op for op in self.added if not is_adapter(op, self.removed))
            added = Counter(_complaints(lasting, judge)) - removed
        return next(iter(added), None)

    def cures(self, judge: Judge) -> bool:
        """Whether a refused operator goes, and none comes."""
        return any(map(judge, self.removed)) and not any(map(judge, self.added))


def is_adapter(op: Op, replaced: Iterable[Op]) -> bool:
    """Whether it only converts to or from the awkward rank or type of a replaced operator's tensor.

    It cancels once the operator on the other side of that tensor is replaced too.
    """
    if op.kind not in (Kind.RESHAPE, Kind.CAST):
        return False
    ends = {(tensor.shape, tensor.dtype) for tensor in (op.input, op.output)}
    tensors = (t for old in replaced if old.kind is not op.kind for t in old.inputs + old.outputs)
    return any((t.shape, t.dtype) in ends and _is_awkward(t) for t in tensors)


def _is_awkward(tensor: Tensor) -> bool:
    return not tensor.is_constant and (not 0 < tensor.rank <= 4 or tensor.dtype is DType.INT64)


def _complaints(ops: Iterable[Op], judge: Judge) -> list[str]:
    return [f"{op.type_name}: {reason}" for op in ops if (reason := judge(op))]


class Refused(NamedTuple):
    """An operator that the target does not take."""

    op: Op
    reason: str
    remedy: str = ""
    """The option that would help, if there is one."""


@dataclass(frozen=True)
class Limits:
    """What the user's device or firmware cannot take, whatever the target."""

    max_rank: int = 4
    max_runtime: Release | None = None
    avoided_ops: frozenset[Kind] = frozenset()
    max_arena: int | None = None

    def refusal(self, op: Op) -> str | None:
        if op.kind in self.avoided_ops:
            return "--avoid-op names it"
        if self.max_runtime and (needed := first_release(op)) > self.max_runtime:
            return f"version {op.version} needs runtime {needed[0]}.{needed[1]}"
        return None


class Target:
    """One is made for each run, from the model as it was loaded."""

    name: ClassVar[str]
    trades_steps_for_speed: ClassVar[bool] = True
    """Whether a level may round a quantized activation differently only to save time."""

    def __init__(self, model: Model, limits: Limits) -> None:
        self.model = model
        self.limits = limits

    def refusal(self, op: Op) -> str | None:
        """Why the back end does not take `op`, which may be staged. The limits are not its job."""
        return None

    def remedy(self, op: Op) -> str:
        """The option that would help with a refused operator, if there is one."""
        return ""

    def obstacle(self, op: Op) -> str | None:
        """Why the back end or the user's limits rule `op` out."""
        return self.limits.refusal(op) or self.refusal(op)

    def refusals(self) -> list[Refused]:
        """What is ruled out in the model as it is now."""
        judged = ((op, self.obstacle(op)) for op in self.model.ops)
        return [Refused(op, reason, self.remedy(op)) for op, reason in judged if reason]

    def objection(self, change: Change) -> str | None:
        """Why the change would set the model back on this target. A named pass overrides it."""
        return change.newly_refused(self.refusal)
