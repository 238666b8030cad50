"""Conditions that a result must meet. `--expect` and the recipes share them."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from tflopt.errors import ExpectationError, UsageError
from tflopt.ir import Kind

_RELATIONS = {"=": operator.eq, "<=": operator.le, ">=": operator.ge}
_EXPECTATION = re.compile(r"(\w+|CUSTOM\(.+?\))\s*(<=|>=|=)=?\s*([0-9]+)", re.IGNORECASE)


def find_kind(name: str) -> Kind:
    if name.upper() not in Kind.__members__:
        nearest = get_close_matches(name.upper(), Kind.__members__, n=1, cutoff=0)[0]
        raise UsageError(f"there is no operator '{name}'; did you mean '{nearest}'?")
    return Kind[name.upper()]


@dataclass(frozen=True)
class Expectation:
    """A bound on the number of operators of one type, over all subgraphs."""

    type_name: str
    relation: str
    count: int

    @classmethod
    def parse(cls, text: str) -> tuple[Expectation, ...]:
        """Reads a list such as "TRANSPOSE=0 RESHAPE<=2, CUSTOM(Erf)=0"."""
        if _EXPECTATION.sub("", text).strip(" ,\t\n"):
            raise UsageError(f"'{text}' is not an expectation such as TRANSPOSE=0 or RESHAPE<=2")
        return tuple(
            cls(f"CUSTOM{name[6:]}" if "(" in name else find_kind(name).value, relation, int(count))
            for name, relation, count in _EXPECTATION.findall(text)
        )

    def found_in(self, counts: Counter[str]) -> int:
        """Plain CUSTOM counts every custom operator."""
        return sum(n for name, n in counts.items() if self.type_name in (name, name.split("(")[0]))

    def __str__(self) -> str:
        return f"{self.type_name}{self.relation}{self.count}"


@dataclass(frozen=True)
class Budget:
    max_size: int | None = None
    max_ops: int | None = None
    expect: tuple[Expectation, ...] = ()

    def enforce(self, counts: Counter[str], size: int) -> None:
        if misses := list(self._misses(counts, size)):
            raise ExpectationError("; ".join(misses))

    def _misses(self, counts: Counter[str], size: int) -> Iterator[str]:
        if self.max_size is not None and size > self.max_size:
            yield f"the result has {size:,} bytes, over the budget of {self.max_size:,}"
        if self.max_ops is not None and counts.total() > self.max_ops:
            yield f"{counts.total():,} operators are left, over the budget of {self.max_ops:,}"
        for expected in self.expect:
            found = expected.found_in(counts)
            if not _RELATIONS[expected.relation](found, expected.count):
                yield f"expected {expected}, but the result has {found}"
