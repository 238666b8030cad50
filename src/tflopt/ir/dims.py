"""Axis sizes. A dynamic size is a polynomial in unknowns, and equal only to what it must equal."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import NamedTuple, TypeAlias, cast

from tflopt.errors import Refusal


class _Unknown(NamedTuple):
    serial: int
    hint: int


_Monomial = tuple[_Unknown, ...]
_Terms = tuple[tuple[_Monomial, int], ...]
_serials = itertools.count()


@dataclass(frozen=True, slots=True)
class Symbol:
    """A size that is known only at run time. Ordering it refuses the rewrite that tries."""

    terms: _Terms

    def __add__(self, other: Dim) -> Dim:
        return _sum_of(self.terms + _terms(other))

    def __mul__(self, other: Dim) -> Dim:
        pairs = itertools.product(self.terms, _terms(other))
        return _sum_of((tuple(sorted(a + b)), m * n) for (a, m), (b, n) in pairs)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _divide(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - other // self * self

    def __lt__(self, other: Dim) -> bool:
        raise Refusal("a size is dynamic")

    __le__ = __gt__ = __ge__ = __lt__

    def __repr__(self) -> str:
        return "?"


Dim: TypeAlias = int | Symbol
Shape: TypeAlias = tuple[Dim, ...]


def unknown(hint: int = 1) -> Symbol:
    """A size that equals no other. `hint` is its value at the file's placeholder sizes."""
    return Symbol((((_Unknown(next(_serials), hint),), 1),))


@cache
def derived(formula: Hashable, hint: int) -> Symbol:
    """A size that no polynomial expresses. The same formula gives the same symbol."""
    return unknown(hint)


def hint(dim: Dim) -> int:
    """The size when every dynamic input axis has its placeholder size."""
    if isinstance(dim, Symbol):
        return sum(factor * prod(u.hint for u in unknowns) for unknowns, factor in dim.terms)
    return dim


def hints(shape: Shape) -> tuple[int, ...]:
    return tuple([max(hint(dim), 1) if isinstance(dim, Symbol) else dim for dim in shape])


def signature(shape: Shape) -> tuple[int, ...]:
    """The shape with -1 for each dynamic size."""
    return tuple(-1 if isinstance(dim, Symbol) else dim for dim in shape)


def is_static(shape: Iterable[Dim]) -> bool:
    return Symbol not in map(type, shape)


def fixed(dim: Dim) -> int:
    """The size as a number; refuses a dynamic one."""
    if isinstance(dim, Symbol):
        raise Refusal("a size is dynamic")
    return dim


def all_fixed(shape: Shape) -> tuple[int, ...]:
    if not is_static(shape):
        raise Refusal("a size is dynamic")
    return cast("tuple[int, ...]", shape)


def element_count(shape: Iterable[Dim]) -> Dim:
    count: Dim = 1
    for dim in shape:
        count = count * dim
    return count


def broadcast(*shapes: Shape) -> Shape:
    """The shape to which all of these broadcast."""
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(_broadcast_sizes(set(column) - {1}) for column in columns)[::-1]


_broadcast_parts: dict[Dim, frozenset[Dim]] = {}


def _broadcast_sizes(sizes: set[Dim]) -> Dim:
    if len(sizes) <= 1:
        return sizes.pop() if sizes else 1
    numbers = [size for size in sizes if isinstance(size, int)]
    if len(numbers) > 1:
        raise Refusal("the shapes do not broadcast")
    if numbers:
        return numbers[0]
    # Either symbol may be 1 at run time, so the result equals neither.
    parts = frozenset().union(*(_broadcast_parts.get(size, {size}) for size in sizes))
    result = derived(parts, max(map(hint, parts)))
    _broadcast_parts[result] = parts
    return result


def _terms(dim: Dim) -> _Terms:
    return dim.terms if isinstance(dim, Symbol) else (((), int(dim)),)


def _sum_of(terms: Iterable[tuple[_Monomial, int]]) -> Dim:
    factors: Counter[_Monomial] = Counter()
    for unknowns, factor in terms:
        factors[unknowns] += factor
    kept = sorted((term for term in factors.items() if term[1]), key=lambda t: (-len(t[0]), t))
    return Symbol(tuple(kept)) if kept and kept[0][0] else factors[()]


def _divide(top: Dim, bottom: Dim) -> Dim:
    """Floor division: the terms that divide exactly, plus one symbol for the remainder's share."""
    lead, lead_factor = _terms(bottom)[0]
    quotient = _sum_of(
        (tuple(sorted((Counter(unknowns) - Counter(lead)).elements())), factor // lead_factor)
        for unknowns, factor in _terms(top)
        if Counter(lead) <= Counter(unknowns) and (not unknowns or factor % lead_factor == 0)
    )
    rest = top - quotient * bottom
    if rest == 0 or is_static((rest, bottom)):
        return quotient
    return quotient + derived(("//", rest, bottom), hint(rest) // (hint(bottom) or 1))
