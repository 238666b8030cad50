"""Where operators came from, so that rules with different goals do not undo each other for ever."""

from collections import Counter
from collections.abc import Hashable

from tflopt.errors import Refusal
from tflopt.ir import Op
from tflopt.rewrite.impact import Impact
from tflopt.rewrite.rules import Rule, Stage

_MOST_REPEATS = 3


class Provenance:
    def __init__(self) -> None:
        self.insisted_on: set[Op] = set()
        """What a named pass made against the target's objection. Legalizing it would undo that."""
        self._lowered: set[Op] = set()
        self._expansions: dict[Op, Counter[Hashable]] = {}
        """How often each expansion lies in an operator's past, however many rewrites back."""

    def may_undo_lowering(self, rule: Rule, impact: Impact) -> bool:
        return rule.stage < Stage.LOWER and not self._lowered.isdisjoint(impact.removed)

    def refuse_repeat(self, rule: Rule, impact: Impact) -> None:
        """A lowering gives way where other rules keep bringing back what it spelled out."""
        expansion = _expansion(rule, impact)
        if expansion and self._past(impact)[expansion] >= _MOST_REPEATS:
            raise Refusal("other rules keep undoing it")

    def record(self, rule: Rule, impact: Impact) -> None:
        if rule.stage is Stage.LOWER:
            self._lowered.update(impact.added)
        past = self._past(impact)
        if expansion := _expansion(rule, impact):
            past[expansion] += 1
        if past:
            self._expansions.update(dict.fromkeys(impact.added, past))

    def _past(self, impact: Impact) -> Counter[Hashable]:
        past: Counter[Hashable] = Counter()
        for counts in {id(c): c for c in map(self._expansions.get, impact.removed) if c}.values():
            past |= counts
        return past


def _expansion(rule: Rule, impact: Impact) -> Hashable:
    """What identifies a lowering that makes more operators than it removes."""
    if rule.stage is not Stage.LOWER or len(impact.added) <= len(impact.removed):
        return None
    return rule, *((op.kind, *(t.shape for t in op.outputs)) for op in impact.removed)
