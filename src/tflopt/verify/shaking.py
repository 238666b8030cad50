"""Measures what rounding can do to a result, by running the original with noise of that size.

No fixed limit fits every region: a difference of large values, a quantized step before a large
factor or a layer that quantizes its input can each turn one rounding into a visible change.
"""

from collections import defaultdict
from collections.abc import Container, Hashable
from dataclasses import replace

import numpy as np

from tflopt.errors import Refusal
from tflopt.ir import Array, DType, Kind, Op, Tensor, dims
from tflopt.ir.calls import with_callees
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.rewrite.shorthands import Shorthands
from tflopt.verify.excerpt import Excerpt
from tflopt.verify.regions import Region

SHAKES = 3

_MOST_NOISE = 1 << 16
_NOISE_BUDGET = 1 << 25
_HIGHEST_RANK = 6


def shake(
    excerpt: Excerpt, ops: Container[Op], noise: float, seed: int, steady: Container[Op] = ()
) -> Excerpt:
    """Changes the excerpt so that each of `ops` reads operands that were rounded anew.

    Given quantized values stay as they are: both models get the very same ones.
    """
    rng = np.random.default_rng(seed)
    most = min(_MOST_NOISE, max(64, _NOISE_BUDGET // (len(excerpt.ops) or 1)))
    # Equal values round alike, so the last shake has the same noise all over a channel.
    b = _Shaker(rng, noise, most, per_channel=seed == SHAKES - 1)
    rounded: set[Tensor] = set()
    for source, op in zip(excerpt.sources, excerpt.ops, strict=True):
        if source in ops:
            moves = spec_of(op).copies and not any(t in rounded for t in op.inputs)
            rounded.update(() if moves else op.outputs)
        is_coarse = source in ops and source not in steady and _quantizes_inputs(op)
        operands = [
            b.shaken(t, is_coarse) if t in rounded or (source in ops and not t.quant) else t
            for t in op.inputs
        ]
        if is_coarse and is_hybrid(op) and op.input.is_constant and op.input.dtype.is_float:
            operands[0] = b.with_noise(op.input, is_coarse)
        if op.kind in (Kind.SQRT, Kind.RSQRT, Kind.LOG) and op.input.quant:
            operands[0] = b.positive(operands[0])
        b.staged.append(replace(op, inputs=tuple(operands)))
    excerpt.rewrite(b.staged)
    return excerpt


def steady_layers(region: Region) -> set[Op]:
    """The dynamic-range layers that both sides run on the same given values, in the same way.

    That holds on the built-in kernels only, because XNNPACK may take one and leave the other.
    """
    given = {new: link.old for new, link in region.reads.items() if not link.views}
    ways = defaultdict(set)
    for op in region.new_ops:
        for tensor in (given[t] for t in op.operands if t in given):
            ways[tensor].add(_way_of_rounding(op))
    layers = filter(is_hybrid, region.old_ops)
    return {op for op in layers if ways[spec_of(op).data_of(op)[0]] == {_way_of_rounding(op)}}


def _way_of_rounding(op: Op) -> Hashable:
    """What makes LiteRT choose one kernel or another."""
    if not is_hybrid(op):
        return None
    weights = op.inputs[1]
    has_one_scale = weights.quant and np.ptp(weights.quant.scales) == 0
    is_asymmetric = op.options.get("asymmetric_quantize_inputs")
    is_per_axis = weights.quant and weights.quant.per_axis
    return op.kind, weights.dtype, weights.shape[-1], is_per_axis, has_one_scale, is_asymmetric


def _quantizes_inputs(op: Op) -> bool:
    """Whether it, or what it calls, rounds float values to 8 bits as it runs."""
    for part in with_callees([op]):
        is_layer = spec_of(part).weights or part.kind is Kind.BATCH_MATMUL or part.pinned
        has_integer_weights = any(t.is_literal and (t.quant or t.opaque) for t in part.operands)
        is_float = any(tensor.dtype.is_float for tensor in part.outputs)
        if is_layer and has_integer_weights and is_float:
            return True
    return False


class _Shaker(Shorthands):
    def __init__(self, rng: np.random.Generator, noise: float, most: int, per_channel: bool):
        super().__init__()
        self._rng, self._noise, self._most, self._per_channel = rng, noise, most, per_channel
        self._done: dict[tuple[Tensor, bool], Tensor] = {}

    def shaken(self, x: Tensor, is_coarse: bool) -> Tensor:
        is_value = x.dtype is DType.FLOAT32 or (x.quant and x.dtype.bits in (8, 16))
        is_stored = x.is_constant or x.is_variable or x.opaque or not (x.producer or x.graph)
        if not is_value or is_stored or x.rank > _HIGHEST_RANK:
            return x
        if (x, is_coarse) not in self._done:
            count = len(self.staged)
            try:
                self._done[x, is_coarse] = self.with_noise(x, is_coarse)
            except Refusal:
                del self.staged[count:]
                return x
        return self._done[x, is_coarse]

    def positive(self, x: Tensor) -> Tensor:
        return self.op(Kind.QUANTIZE, self.op(Kind.ABS, self.op(Kind.DEQUANTIZE, x)), like=x)

    def with_noise(self, x: Tensor, is_coarse: bool) -> Tensor:
        pattern = self._pattern(x)
        if x.quant:
            # One value in six moves a step, which is as much noise as two roundings make.
            reach = min(1.4, 0.6 + 4 / np.sqrt(pattern.size))
            real = self.op(Kind.DEQUANTIZE, x)
            return self.op(Kind.QUANTIZE, self.add(real, pattern * reach * x.quant.scale), like=x)
        if is_coarse:
            axes = range(x.rank)
            largest = self.reduce(Kind.REDUCE_MAX, self.op(Kind.ABS, x), axes)
            if self._per_channel:
                # Real rounding, which turns small values to zero instead of spreading them.
                step = self.add(self.mul(largest, 1 / 120), 1e-30)
                return self.mul(self.op(Kind.ROUND, self.binary(Kind.DIV, x, step)), step)
            return self.add(x, self.mul(largest, pattern / 254))
        return self.mul(x, 1 + pattern * self._noise)

    def _pattern(self, x: Tensor) -> Array:
        """Values from -1 to 1, repeated along the dynamic axes and, if it is large, the first."""
        shape = [1] * (x.rank if x.ranked else 0)
        sizes = dims.signature(x.shape)
        for axis in reversed(range(len(shape))[-1:] if self._per_channel else range(len(shape))):
            if 0 < sizes[axis] * np.prod(shape) <= self._most:
                shape[axis] = sizes[axis]
        return np.asarray(self._rng.uniform(-1, 1, shape), np.float32)
