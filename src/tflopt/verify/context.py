"""What the parts of one comparison share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from tflopt.ir import Model, Tensor
from tflopt.rewrite.session import Session
from tflopt.verify.blame import History
from tflopt.verify.matching import Matching
from tflopt.verify.runner import Runner
from tflopt.verify.verdict import Change, Verdict

T = TypeVar("T")


class Fault(NamedTuple):
    tensor: Tensor
    message: str


@dataclass(eq=False)
class Context:
    before: Model
    after: Model
    session: Session | None
    history: History
    runner: Runner
    misnamed: frozenset[Tensor] = frozenset()
    """Tensors of the candidate that an earlier round found to differ from their namesakes."""
    verdict: Verdict = field(default_factory=Verdict)
    runs_custom: bool = False
    """Whether LiteRT has the original's custom operators."""
    runs_loops: bool = True
    """False once the original has run out of time."""
    faults: dict[Tensor, Fault] = field(default_factory=dict)
    visited: set[object] = field(default_factory=set)
    """The called graphs that have had the current sample."""
    _checks: dict[Matching, Any] = field(default_factory=dict)

    def check_of(self, matching: Matching, make: Callable[["Context", Matching], T]) -> T:
        """One for each graph, however many operators call it."""
        if matching not in self._checks:
            self._checks[matching] = make(self, matching)
        check: T = self._checks[matching]
        return check

    def record_loss(self, passes: Iterable[str], change: Change) -> None:
        for name in passes:
            known = self.verdict.lossy.setdefault(name, change)
            self.verdict.lossy[name] = max(known, change, key=lambda change: change.share)
