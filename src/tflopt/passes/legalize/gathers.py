"""GATHER and GATHER_ND, down to a GATHER by a vector of positions, and from there to slices."""

from itertools import pairwise
from math import prod

import numpy as np

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops.operands import axis_option
from tflopt.passes.legalize.indices import as_int32
from tflopt.passes.legalize.movement import joined, require_only_moves
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Refusal

_MOST_SLICES = 64


@lowering(Kind.GATHER)
def gather_one_by_slice(op: Op, b: Builder) -> Tensor | None:
    """A single constant position."""
    return gather_by_slices(op, b) if op.inputs[1].elements == 1 else None


@lowering(Kind.GATHER)
def flatten_indices(op: Op, b: Builder) -> Tensor | None:
    """A RESHAPE gives the result their axes back."""
    table, indices = op.inputs
    if indices.rank == 1 or op.options["batch_dims"]:
        return None
    vector = b.reshape(indices, (dims.element_count(indices.shape),))
    return b.reshape(b.clone(op, table, vector), op.output.shape)


@lowering(Kind.GATHER)
def merge_batches(op: Op, b: Builder) -> Tensor | None:
    """The batches' tables become one, and each batch's positions start at its own part."""
    table, indices = op.inputs
    axis = axis_option(op, table.rank)
    if not axis or op.options["batch_dims"] % (indices.rank or 1) != axis:
        return None
    require_only_moves(op)
    batches, length = prod(table.static_shape[:axis]), table.static_shape[axis]
    starts = np.arange(batches, dtype=np.int32)[:, None] * length
    rows = b.reshape(as_int32(indices, b), (batches, prod(indices.static_shape) // batches))
    positions = b.constant(c.stored + starts) if (c := rows.constant) else b.add(rows, starts)
    return _rows(op, axis + 1, positions, b)


@lowering(Kind.GATHER_ND)
def flatten_coordinates(op: Op, b: Builder) -> Tensor:
    """The indexed axes become one, and each tuple of coordinates a position in it."""
    require_only_moves(op)
    table, indices = op.input, as_int32(op.inputs[1], b)
    *leading, depth = indices.static_shape
    sizes = table.static_shape[:depth]
    tuples = b.reshape(indices, (1, prod(leading), depth))
    if constant := tuples.constant:
        strides = np.array([prod(sizes[axis + 1 :]) for axis in range(depth)], np.int32)
        return _rows(op, depth, b.constant(constant.stored @ strides), b)
    positions = b.slice_axis(tuples, 2, range(1))
    for axis in range(1, depth):
        coordinate = b.slice_axis(tuples, 2, range(axis, axis + 1))
        positions = b.add(b.mul(positions, sizes[axis]), coordinate)
    return _rows(op, depth, positions, b)


def _rows(op: Op, merged: int, positions: Tensor, b: Builder) -> Tensor:
    """The result of `op`, from positions in the table's first `merged` axes."""
    shape = op.input.static_shape
    table = b.reshape(op.input, (prod(shape[:merged]), prod(shape[merged:])))
    rows = b.op(Kind.GATHER, table, b.reshape(positions, (positions.elements,)))
    return b.reshape(rows, op.output.shape)


@lowering(Kind.GATHER, last_resort=True)
def gather_by_slices(op: Op, b: Builder) -> Tensor | None:
    """One SLICE for each run of consecutive constant positions."""
    require_only_moves(op)
    axis, positions = axis_option(op, op.input.rank), op.ints(1)
    if op.options["batch_dims"] or not positions:
        return None
    if not 0 <= min(positions) <= max(positions) < dims.fixed(op.input.shape[axis]):
        raise Refusal("a position is out of range")
    breaks = [0, *(np.flatnonzero(np.diff(positions) != 1) + 1), len(positions)]
    runs = [range(positions[start], positions[stop - 1] + 1) for start, stop in pairwise(breaks)]
    if len(runs) > _MOST_SLICES:
        raise Refusal("the positions are too scattered for slices")
    parts = {run: b.slice_axis(op.input, axis, run) for run in dict.fromkeys(runs)}
    return b.reshape(joined([parts[run] for run in runs], axis, b), op.output.shape)


@lowering(Kind.EMBEDDING_LOOKUP)
def look_up_by_gathering(op: Op, b: Builder) -> Tensor | None:
    """A quantized table gives floats, so the rows are dequantized, or else the table is."""
    indices, table = op.inputs
    if table.dtype is op.output.dtype:
        return b.op(Kind.GATHER, table, indices)
    if table.quant and not table.quant.per_axis and table.dtype.bits == 8:
        return b.op(Kind.DEQUANTIZE, b.op(Kind.GATHER, table, indices))
    return b.op(Kind.GATHER, table.require_constant().real, indices) if table.quant else None


@lowering(Kind.ONE_HOT)
def one_hot_by_comparing(op: Op, b: Builder) -> Tensor:
    """Each index is compared with every position."""
    indices, _, on, off = op.inputs
    axis, shape = axis_option(op, op.output.rank), indices.shape
    positions = np.arange(dims.fixed(op.output.shape[axis]), dtype=indices.dtype.numpy)
    positions = positions.reshape([-1 if a == axis else 1 for a in range(op.output.rank)])
    is_hot = b.op(Kind.EQUAL, b.reshape(indices, (*shape[:axis], 1, *shape[axis:])), positions)
    return b.op(Kind.SELECT_V2, is_hot, on, off, like=op.output)
