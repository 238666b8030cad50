"""Finds a normalization, whichever way a converter has spelled it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, Dim, DType, Kind, Op, Shape, Tensor, dims
from tflopt.ops.kinds import RESHAPES
from tflopt.ops.operands import reduced_axes
from tflopt.rewrite import Builder
from tflopt.rewrite.algebra import ARITHMETIC, Mismatch, Reader, downstream, upstream
from tflopt.rewrite.polynomial import Poly, uniform

ROOTS = (Kind.RSQRT, Kind.SQRT, Kind.POW)
"""Every normalization has one of these, so rules start there."""

SMALLEST_RADICAND = 1e-37
"""XNNPACK's RSQRT gives NaN for 0 and for subnormal numbers."""

_REDUCTIONS = (Kind.MEAN, Kind.SUM)
_KINDS = ARITHMETIC | {*ROOTS, *_REDUCTIONS, *RESHAPES, Kind.RELU, Kind.MAXIMUM}

# With x = centred + mean, the mean of any polynomial of degree 2 is again a polynomial.
_CENTRED, _MEAN, _VARIANCE = map(Poly.variable, ("centred", "mean", "variance"))
_SQUARED_MEAN = _MEAN * _MEAN
_DEVIATION, _INVERSE = Poly.variable("deviation"), Poly.variable("deviation", -1)


@dataclass(frozen=True)
class Norm:
    """result = activation(d / sqrt(mean(d * d) + epsilon) * scale + shift)."""

    x: Tensor
    result: Tensor
    axes: tuple[int, ...]
    centres: bool
    """Whether d is x less its mean, or x itself."""
    epsilon: float
    late_epsilon: float
    """What was added after the root. `epsilon` holds its square, which is not quite the same."""
    scale: Array
    shift: Array
    """Both have the rank of x."""
    activation: str
    reader: Reader

    @property
    def is_rounding(self) -> bool:
        return self.late_epsilon <= float(np.float32(1e-6))

    def reshaped(self, shape: Shape, b: Builder) -> tuple[Tensor, Tensor]:
        """x in another shape, and the result to replace, both beyond any RESHAPE around them."""
        before, after = self.x.made_by(Kind.RESHAPE), self.result.sole_reader
        x = before.input if before and before.input.shape == shape else b.reshape(self.x, shape)
        is_undone = after and after.kind is Kind.RESHAPE and after.output.shape == shape
        return x, after.output if after and is_undone else self.result


def norms_at(root: Op) -> list[Norm]:
    """Each tensor that holds the normalization around this root. Later ones take in more."""
    if root.output.dtype is not DType.FLOAT32:
        return []
    before = (tensor.made_by(*_REDUCTIONS) for tensor in upstream(root.input, _KINDS))
    reduction = next(filter(None, before), None)
    if reduction is None or not reduction.inputs[1].is_constant:
        return []
    sources = [x for x in upstream(reduction.input) if x.shape == reduction.input.shape]
    uncentred: list[Norm] = []
    for x in sources:
        norms = list(_Statistics(x, reduced_axes(reduction), root).norms())
        if norms and norms[0].centres:
            return norms
        uncentred = uncentred or norms
    return uncentred


def unbranched(norms: list[Norm]) -> list[Norm]:
    """Those up to the first whose result has several readers."""
    ends = (index + 1 for index, norm in enumerate(norms) if not norm.result.sole_reader)
    return norms[: next(ends, None)]


class _Statistics(Reader):
    """Reads formulas of x and its moments over some axes."""

    kinds = _KINDS

    def __init__(self, x: Tensor, axes: tuple[int, ...], root: Op) -> None:
        super().__init__({x: _CENTRED + _MEAN})
        self._x, self._axes, self._root = x, axes, root
        self._centres = False
        self._kept_shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
        self._kept_sizes = _without_ones(self._kept_shape)
        self._epsilon = self._late_epsilon = 0.0
        self._divisor: Poly | None = None

    def norms(self) -> Iterator[Norm]:
        x, root = self._x, self._root
        if self.read(root.output) is None:
            return
        normalized = (_CENTRED if self._centres else _CENTRED + _MEAN) * _INVERSE
        for result in downstream(root.output, _KINDS):
            formula = self.read_unclamped(result) if result.shape == x.shape else None
            if formula is None or not (scale := formula.factor_of(normalized)).any():
                continue
            if formula.is_close(normalized * scale + formula.offset) and result.producer:
                scale, shift = (np.array(a, ndmin=x.rank) for a in (scale, formula.offset))
                epsilon = self._epsilon + self._late_epsilon**2
                epsilons = epsilon and max(epsilon, SMALLEST_RADICAND), self._late_epsilon
                activation = result.producer.activation
                yield Norm(
                    x, result, self._axes, self._centres, *epsilons, scale, shift, activation, self
                )

    def apply(self, op: Op) -> Poly:
        if op.kind in _REDUCTIONS:
            return self._reduce(op)
        if op.kind in RESHAPES:
            (value,) = self.operands(op, 1)
            if not (self._is_statistic(op.input) and self._is_statistic(op.output)):
                raise Mismatch
            if any(factor.ndim for factor in value.terms.values()):
                raise Mismatch
            return value
        self._require_alignment(op)
        if op is self._root:
            return self._take_root(op)
        if op.kind is Kind.RELU:
            return self.maximum(self.operands(op)[0], Poly())
        if op.kind is Kind.MAXIMUM:
            first, second = self.operands(op)
            return self.maximum(first, second) if first.terms else self.maximum(second, first)
        return super().apply(op)

    def is_nonnegative(self, value: Poly) -> Array:
        """Some converters guard the variance against falling below 0."""
        if not value.is_close(_VARIANCE):
            raise Mismatch
        return np.array(True)

    def power(self, base: Poly, exponent: float) -> Poly:
        if exponent >= 0 or not base.terms.keys() & _DEVIATION.terms.keys():
            return super().power(base, exponent)
        factor, epsilon = _factor_and_epsilon(base, _DEVIATION)
        if self._divisor is not None or exponent != -1 or (epsilon and self._epsilon):
            raise Mismatch
        self._divisor, self._late_epsilon = base, epsilon
        return _INVERSE * (1 / factor)

    def _take_root(self, op: Op) -> Poly:
        exponent = op.inputs[1].scalar if op.kind is Kind.POW else 0.5
        exponent = -0.5 if op.kind is Kind.RSQRT else exponent
        if exponent is None or abs(exponent) != 0.5:
            raise Mismatch
        (radicand,) = self.operands(op, 1)
        self._centres = radicand.terms.keys().isdisjoint(_SQUARED_MEAN.terms)
        moment = _VARIANCE if self._centres else _VARIANCE + _SQUARED_MEAN
        factor, self._epsilon = _factor_and_epsilon(radicand, moment)
        return (_DEVIATION if exponent > 0 else _INVERSE) * math.pow(factor, exponent)

    def _reduce(self, op: Op) -> Poly:
        (value,) = self.operands(op, 1)
        try:
            if op.input.shape != self._x.shape or reduced_axes(op) != self._axes:
                raise Mismatch
            count = math.prod(
                dims.fixed(self._x.shape[a]) for a in self._axes if op.kind is Kind.SUM
            )
        except Refusal:
            raise Mismatch from None
        mean = Poly()
        for monomial, factor in value.terms.items():
            others = dict(monomial)
            degree = others.pop("centred", 0)
            if factor.ndim or degree not in (0, 1, 2):
                raise Mismatch
            mean += Poly([(tuple(others.items()), factor)]) * (count, 0, _VARIANCE * count)[degree]
        return mean

    def _require_alignment(self, op: Op) -> None:
        """A statistic without its reduced axes must not broadcast along the wrong ones."""
        for tensor in op.inputs:
            if not self._is_statistic(tensor) or tensor.is_constant:
                continue
            if (1,) * (self._x.rank - tensor.rank) + tensor.shape == self._kept_shape:
                continue
            if not all(t.shape == tensor.shape or _is_number(t) for t in op.inputs):
                raise Mismatch
        if op.output.rank > self._x.rank:
            raise Mismatch

    def _is_statistic(self, tensor: Tensor) -> bool:
        return _without_ones(tensor.shape) == self._kept_sizes


def _factor_and_epsilon(value: Poly, variable: Poly) -> tuple[float, float]:
    """The k and the e of k * (variable + e)."""
    factor, offset = uniform(value.factor_of(variable)), uniform(value.offset)
    if factor is None or offset is None or factor <= 0 or offset < 0:
        raise Mismatch
    if not value.is_close(variable * factor + offset):
        raise Mismatch
    return factor, offset / factor


def _is_number(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.elements == 1


def _without_ones(shape: Shape) -> list[Dim]:
    return [size for size in shape if size != 1]
