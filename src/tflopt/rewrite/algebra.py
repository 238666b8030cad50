"""Reads elementwise operators as a formula, so that a rule matches it in every spelling.

A rule starts at the rare operator of its pattern, such as the TANH of a GELU. It looks `upstream`
for the formula's argument and `downstream` for its result, and has a `Reader` say what lies
between the two. Every walk is bounded, so a match costs the same in a graph of any size.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from math import isfinite, prod

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.rewrite.polynomial import Poly, uniform

ARITHMETIC = frozenset(
    Kind[name]
    for name in ("ADD", "SUB", "MUL", "DIV", "NEG", "SQUARE", "SQUARED_DIFFERENCE", "POW")
)
X = Poly.variable("x")

_MOST_NEIGHBOURS = 12
_MOST_OPS = 32
_MOST_TERMS = 8
_MOST_COEFFICIENTS = 1 << 18
_FLOAT_TOLERANCE = 2e-5  # Sources often write sqrt(0.5) with four or five digits.
_HALF_TOLERANCE = 1.5e-3


class Mismatch(Exception):
    """The operators are not a formula that this reader understands."""


class Reader:
    """Gives tensors as polynomials in the `known` ones. Subclasses teach it more operators."""

    kinds: Collection[Kind] = ARITHMETIC

    def __init__(self, known: Mapping[Tensor, Poly]) -> None:
        self._formulas: dict[Tensor, Poly | None] = dict(known)
        self._constants: list[Constant] = []
        self._ops_left = _MOST_OPS

    def read(self, tensor: Tensor) -> Poly | None:
        if tensor not in self._formulas:
            try:
                self._formulas[tensor] = self._derive(tensor)
            except Mismatch:
                self._formulas[tensor] = None
        return self._formulas[tensor]

    def read_unclamped(self, tensor: Tensor) -> Poly | None:
        """Without the fused activation of its producer, which the rule must then keep."""
        op = tensor.made_by(*self.kinds, fused=True)
        if op is None or op.activation == "NONE":
            return self.read(tensor)
        try:
            return self.apply(op)
        except Mismatch:
            return None

    @property
    def tolerance(self) -> float:
        """The relative precision of the constants that it has read."""
        is_coarse = any(c.dtype is DType.FLOAT16 for c in self._constants)
        return _HALF_TOLERANCE if is_coarse else _FLOAT_TOLERANCE

    def is_formula(self, found: Poly | None, wanted: Poly) -> bool:
        return found is not None and found.is_close(wanted, self.tolerance)

    def stored(self, values: Array) -> Constant:
        """Coefficients as a float operand, in float16 if they came from it and still fit."""
        exact = Constant.of(values, DType.FLOAT32)
        if any(c.dtype is DType.FLOAT16 and c.stored.size > 1 for c in self._constants):
            with np.errstate(over="ignore"):
                half = replace(Constant.of(values.astype(np.float16)), dequantized=True)
            if np.array_equal(half.real, exact.real):
                return half
        return exact

    def operands(self, op: Op, count: int | None = None) -> list[Poly]:
        formulas, tensors = [], op.inputs[:count]
        if not all(map(self._may_read, tensors)):  # Before following one far up a residual path.
            raise Mismatch
        for tensor in tensors:
            if (formula := self.read(tensor)) is None:
                raise Mismatch
            formulas.append(formula)
        return formulas

    def apply(self, op: Op) -> Poly:
        match op.kind, self.operands(op):
            case Kind.ADD, [a, b]:
                return a + b
            case Kind.SUB, [a, b]:
                return a - b
            case Kind.MUL, [a, b]:
                return a * b
            case Kind.DIV, [a, b]:
                return a * self.power(b, -1)
            case Kind.NEG, [a]:
                return a * -1
            case Kind.SQUARE, [a]:
                return a * a
            case Kind.SQUARED_DIFFERENCE, [a, b]:
                return (a - b) * (a - b)
            case Kind.POW, [a, b] if b.terms.keys() == {()} and (exponent := uniform(b.offset)):
                return self.power(a, exponent)
        raise Mismatch

    def power(self, base: Poly, exponent: float) -> Poly:
        if exponent in (1, 2, 3):
            return base if exponent == 1 else base * self.power(base, exponent - 1)
        if exponent == -1 and len(base.terms) == 1:
            ((monomial, factor),) = base.terms.items()
            if factor.all():
                return Poly([(tuple((name, -n) for name, n in monomial), 1 / factor)])
        raise Mismatch

    def is_nonnegative(self, value: Poly) -> Array:
        """For each coefficient, whether the value stays at or above 0, or else at or below."""
        raise Mismatch

    def maximum(self, a: Poly, b: Poly) -> Poly:
        first = self.is_nonnegative(a - b)
        return a * first + b * ~first

    def minimum(self, a: Poly, b: Poly) -> Poly:
        return self.maximum(a * -1, b * -1) * -1

    def clamp(self, value: Poly, low: float, high: float) -> Poly:
        value = self.maximum(value, Poly.of(low)) if isfinite(low) else value
        return self.minimum(value, Poly.of(high)) if isfinite(high) else value

    def _may_read(self, tensor: Tensor) -> bool:
        op = tensor.producer
        return tensor in self._formulas or bool(op and op.kind in self.kinds) or tensor.is_constant

    def _derive(self, tensor: Tensor) -> Poly:
        if tensor.is_constant:
            return self._coefficients(tensor)
        op = tensor.made_by(*self.kinds, fused=True)
        self._ops_left -= 1
        if op is None or self._ops_left < 0:
            raise Mismatch
        formula = self.clamp(self.apply(op), *CLAMPS[op.activation])
        if len(formula.terms) > _MOST_TERMS:
            raise Mismatch
        return formula

    def _coefficients(self, tensor: Tensor) -> Poly:
        if not 0 < tensor.elements <= _MOST_COEFFICIENTS or not (constant := tensor.constant):
            raise Mismatch
        if not np.isfinite(constant.real).all():
            raise Mismatch
        self._constants.append(constant)
        if (value := constant.uniform) is not None:
            return Poly.of(value)
        columns = [c.shape[::-1] for c in self._constants]
        sizes = (max(s[i] for s in columns if i < len(s)) for i in range(max(map(len, columns))))
        if prod(sizes) > _MOST_COEFFICIENTS:
            raise Mismatch
        return Poly.of(constant.real)


def upstream(tensor: Tensor, kinds: Collection[Kind] = ARITHMETIC) -> Iterator[Tensor]:
    """The tensor and those from which such operators compute it, nearest first."""

    def operands(result: Tensor) -> Iterable[Tensor]:
        op = result.made_by(*kinds, fused=True)
        return [operand for operand in op.inputs if not operand.is_constant] if op else []

    return _walk(tensor, operands)


def downstream(tensor: Tensor, kinds: Collection[Kind] = ARITHMETIC) -> Iterator[Tensor]:
    """The tensor and those that such operators compute from it, nearest first."""
    return _walk(
        tensor, lambda t: [op.output for op in t.readers if op.kind in kinds and op.is_plain]
    )


def _walk(start: Tensor, step: Callable[[Tensor], Iterable[Tensor]]) -> Iterator[Tensor]:
    found = [start]
    for tensor in found:
        yield tensor
        for neighbour in step(tensor):
            if len(found) < _MOST_NEIGHBOURS and neighbour not in found:
                found.append(neighbour)
