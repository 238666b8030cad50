"""What the engine asks of a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from tflopt.ir import Kind, Model, Op
from tflopt.ops.releases import Release


class Change(NamedTuple):
    """What a rewrite is about to do."""

    removed: Sequence[Op]
    added: Sequence[Op]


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


class Target:
    """One is made for each run, from the model as it was loaded."""

    name: ClassVar[str]

    def __init__(self, model: Model, limits: Limits) -> None:
        self.model = model
        self.limits = limits

    def refusals(self) -> list[Refused]:
        """What the target does not take in the model as it is now."""
        return []

    def objection(self, change: Change) -> str | None:
        """Why the change would set the model back on this target. A named pass overrides it."""
        return None
