"""Scales and shifts on the parts of a tensor that is split or joined."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.kinds import SLICES, SPLITS
from tflopt.ops.operands import axis_option, split_axis
from tflopt.ops.slices import ranges_of
from tflopt.passes.affine import crossing
from tflopt.passes.affine.maps import Affine, affine_operand, step_of
from tflopt.passes.affine.runs import Path
from tflopt.rewrite import Builder, Effect, rule

_TAKING_PARTS = (*SPLITS, Kind.UNPACK, *SLICES)


class Part(NamedTuple):
    tensor: Tensor
    axis: int
    positions: range


class ScaledParts(NamedTuple):
    """A tensor that is only read in disjoint parts, with the runs that follow some of them."""

    whole: Tensor
    runs: dict[Part, Path]

    @property
    def affine(self) -> Affine:
        """All of the runs as one map on the whole."""
        maps = {}
        for part, run in self.runs.items():
            shape = list(self.whole.shape)
            shape[part.axis] = len(part.positions)
            maps[part] = crossing.reshaped(run.affine, part.tensor.shape, tuple(shape))
        return _assembled(self.whole, maps)

    def without_scales(self, x: Tensor, b: Builder) -> dict[Tensor, Tensor]:
        """New results, for an `x` that is `affine` of the whole."""
        results: dict[Tensor, Tensor] = {}
        for op in self.whole.readers:
            operands = (x if tensor is self.whole else tensor for tensor in op.inputs)
            parts = b.multi_clone(op, *operands, shapes=[part.shape for part in op.outputs])
            results.update(zip(op.outputs, parts, strict=True))
        for part, run in self.runs.items():
            results[run.end] = run.without_scales(results.pop(part.tensor), b)
        return results


def scaled_parts(x: Tensor) -> ScaledParts | None:
    """As after the projection of a recurrent cell's gates, or of queries, keys and values."""
    if x.is_output or x.dtype is not DType.FLOAT32:
        return None
    parts: list[Part] = []
    for op in x.readers:
        if not (taken := _parts_taken(op, x)):
            return None
        parts += taken
    runs = {}
    for part in parts:
        plain = [
            r for r in Path.after(part.tensor).rearranging.beginnings if r.activation == "NONE"
        ]
        runs.update({part: plain[0]} if plain else {})
    if not runs or len({part.axis for part in parts}) > 1:
        return None
    is_disjoint = len(set().union(*(p.positions for p in parts))) == sum(
        len(p.positions) for p in parts
    )
    return ScaledParts(x, runs) if is_disjoint else None


@rule("fuse_scales_and_shifts", on=Kind.MUL, effect=Effect.ROUNDING, fused=True)
def merge_scales_of_joined_parts(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """A scale before a CONCATENATION joins the constant after it, as RoPE's sign does its sines."""
    table = next((tensor for tensor in op.inputs if tensor.is_constant), None)
    if not (table and (own := _joined_scales(op))):
        return None
    if op is not next(reader for reader in table.readers if _joined_scales(reader)):
        return None
    # All readers change at once, so that the constant stays shared.
    merged = b.constant(table.require_constant().times(own[1].scale))
    results = {}
    for reader in table.readers:
        joined = _joined_scales(reader)
        if joined and np.array_equal(joined[1].scale, own[1].scale):
            concat, _, operands = joined
            y = b.clone(concat, *operands, shape=concat.output.shape)
            results[reader.output] = b.clone(reader, y, merged, shape=reader.output.shape)
    return results


def _joined_scales(op: Op) -> tuple[Op, Affine, list[Tensor]] | None:
    """For a MUL by a constant: the CONCATENATION before it, its parts' scales, and their inputs."""
    x = affine_operand(op) if op.kind is Kind.MUL else None
    concat = x.made_by(Kind.CONCATENATION) if x and x.sole_reader and not x.quant else None
    if not concat:
        return None
    maps, operands = {}, list(concat.inputs)
    for index, part in enumerate(
        _side_by_side(concat.inputs, axis_option(concat, concat.output.rank))
    ):
        scaler = part.tensor.made_by(Kind.MUL, Kind.DIV, Kind.NEG)
        source = scaler and affine_operand(scaler)
        if scaler and source and part.tensor.sole_reader and source.shape == part.tensor.shape:
            operands[index], maps[part] = step_of(scaler)
    return (concat, _assembled(concat.output, maps), operands) if maps else None


def _parts_taken(op: Op, x: Tensor) -> list[Part]:
    if op.kind not in _TAKING_PARTS or not op.is_plain or spec_of(op).data_of(op) != [x]:
        return []
    if op.kind in SPLITS:
        return _side_by_side(op.outputs, split_axis(op))
    if op.kind is Kind.UNPACK:
        axis = axis_option(op, x.rank)
        return [Part(part, axis, range(index, index + 1)) for index, part in enumerate(op.outputs)]
    taken = enumerate(ranges_of(op))
    cut = [Part(op.output, a, r) for a, r in taken if r and r != range(dims.fixed(x.shape[a]))]
    return cut if len(cut) == 1 and op.output.elements else []


def _side_by_side(tensors: tuple[Tensor, ...], axis: int) -> list[Part]:
    ends = list(accumulate((dims.fixed(tensor.shape[axis]) for tensor in tensors), initial=0))
    return [Part(tensor, axis, range(*ends[i : i + 2])) for i, tensor in enumerate(tensors)]


def _assembled(whole: Tensor, maps: dict[Part, Affine]) -> Affine:
    """Parts along one axis have these maps, and the rest none."""
    axis = next(iter(maps)).axis
    varying = {axis}.union(*(affine.axes for affine in maps.values()))
    shape = [dims.fixed(size) if a in varying else 1 for a, size in enumerate(whole.shape)]
    scale, shift = np.ones(shape), np.zeros(shape)
    for part, affine in maps.items():
        place: Any = (*[slice(None)] * axis, list(part.positions))
        scale[place], shift[place] = affine.scale, affine.shift
    return Affine.of(whole.rank, scale, shift)
