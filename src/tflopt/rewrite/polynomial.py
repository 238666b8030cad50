"""Sums of products of named variables, whose coefficients broadcast like tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from tflopt.ir import Array

Monomial = tuple[tuple[str, int], ...]
"""Variables in alphabetical order, each with its exponent."""

_CANCELLED = 2e-7
"""A difference this small, relative to its operands, is the rounding of a float32 constant."""


class Poly:
    """Equal formulas have equal terms, whatever their operand order and grouping."""

    def __init__(self, terms: Iterable[tuple[Monomial, ArrayLike]] = ()) -> None:
        sums: dict[Monomial, Array] = {}
        for monomial, value in terms:
            factor = _coefficient(value)
            if monomial in sums:
                total = sums[monomial] + factor
                factor = np.where(abs(total) <= _CANCELLED * abs(factor), 0, total)
            sums[monomial] = factor
        self.terms = {monomial: factor for monomial, factor in sums.items() if _any(factor)}

    @classmethod
    def of(cls, value: Poly | ArrayLike) -> Poly:
        return value if isinstance(value, Poly) else cls([((), value)])

    @classmethod
    def variable(cls, name: str, exponent: int = 1) -> Poly:
        return cls([(((name, exponent),), 1)])

    def __add__(self, other: Poly | ArrayLike) -> Poly:
        return Poly([*self.terms.items(), *Poly.of(other).terms.items()])

    def __sub__(self, other: Poly | ArrayLike) -> Poly:
        return self + Poly.of(other) * -1

    def __mul__(self, other: Poly | ArrayLike) -> Poly:
        theirs = Poly.of(other).terms.items()
        return Poly((_product(a, b), m * n) for a, m in self.terms.items() for b, n in theirs)

    def factor_of(self, other: Poly) -> Array:
        """The k with which k * `other` has the same first term as this."""
        monomial, factor = next(iter(other.terms.items()))
        return np.asarray(self.terms.get(monomial, 0) / factor)

    @property
    def offset(self) -> Array:
        """The term without variables."""
        return self.terms.get((), np.zeros(()))

    def is_close(self, other: Poly | ArrayLike, tolerance: float = _CANCELLED) -> bool:
        """Whether it has the same terms, with coefficients within a relative tolerance."""
        theirs = Poly.of(other).terms
        return self.terms.keys() == theirs.keys() and all(
            _all(abs(self.terms[monomial] - factor) <= tolerance * abs(factor))
            for monomial, factor in theirs.items()
        )


def uniform(values: Array) -> float | None:
    """The one value that all elements have."""
    return float(values.flat[0]) if _all(values == values.flat[0]) else None


# Most coefficients are single numbers. As arrays, and in reductions, they cost ten times as much.
def _coefficient(value: ArrayLike) -> Array:
    return np.asarray(value, np.float64)[()]


def _any(values: Array) -> bool:
    return bool(values.any() if values.ndim else values)


def _all(values: Array) -> bool:
    return bool(values.all() if values.ndim else values)


@lru_cache(maxsize=4096)
def _product(first: Monomial, second: Monomial) -> Monomial:
    exponents = Counter(dict(first))
    exponents.update(dict(second))
    return tuple(sorted(item for item in exponents.items() if item[1]))
