"""Gathers with constant indices, and the guard that converters put on computed ones."""

import numpy as np

from tflopt.ir import Array, DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.operands import axis_option
from tflopt.passes.convolutions.channels import (
    DENSE_LAYERS,
    with_input_channels,
    with_output_channels,
)
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.match import only_moves, operand_orders

declare(
    "fuse_gather",
    "Merges constant GATHERs, moves a channel shuffle into a filter, and slices where it can.",
)
declare("remove_gather_guard", "Drops (i + n) mod n before a GATHER. Right only for 0 <= i < n.")


def _constant_indices(op: Op) -> tuple[int, Array]:
    """The axis and the indices of a GATHER that only picks fixed positions."""
    axis, indices = axis_option(op, op.input.rank), op.inputs[1].require_constant().stored
    if op.options["batch_dims"] or not only_moves(op) or not indices.size:
        raise Refusal("the gather is batched or empty, or changes the quantization")
    if indices.min() < 0 or indices.max() >= dims.fixed(op.input.shape[axis]):
        raise Refusal("an index is out of range")
    return axis, indices


def _picked_channels(op: Op) -> list[int] | None:
    axis, indices = _constant_indices(op)
    return indices.tolist() if axis == op.input.rank - 1 and indices.ndim == 1 else None


@rule("fuse_gather", on=Kind.GATHER)
def merge_gathers(op: Op, b: Builder) -> Tensor | None:
    """Two gathers along one axis are one."""
    inner = op.input.made_by(Kind.GATHER)
    if not inner:
        return None
    (inner_axis, first), (axis, second) = _constant_indices(inner), _constant_indices(op)
    if axis - inner_axis not in range(first.ndim):
        return None
    return b.clone(inner, inner.input, np.asarray(first.take(second, axis - inner_axis)))


@rule("fuse_gather", on=Kind.GATHER)
def gather_filter_rows(op: Op, b: Builder) -> Tensor | None:
    """A layer computes its channels in the order in which they are gathered."""
    layer = op.input.made_by(*DENSE_LAYERS, fused=True)
    channels = layer and _picked_channels(op)
    return with_output_channels(layer, channels, b) if layer and channels else None


@rule("fuse_gather", on=DENSE_LAYERS, fused=True, effect=Effect.ROUNDING)
def gather_filter_columns(op: Op, b: Builder) -> Tensor | None:
    """A layer reads shuffled channels where they were."""
    gather = spec_of(op).data_of(op)[0].made_by(Kind.GATHER)
    order = gather and _picked_channels(gather)
    if not (gather and order) or sorted(order) != list(range(dims.fixed(gather.input.shape[-1]))):
        return None
    return with_input_channels(op, gather.input, np.argsort(order).tolist(), b)


@rule("fuse_gather", on=Kind.GATHER)
def slice_regular_gather(op: Op, b: Builder) -> Tensor | None:
    """Evenly spaced indices are a slice."""
    x = op.input
    is_sliceable = x.rank <= 4 and (x.quant or x.dtype in (DType.FLOAT32, DType.INT32))
    if not (is_sliceable and op.inputs[1].is_constant) or x.is_constant or x.sizes is not None:
        return None
    axis, indices = _constant_indices(op)
    flat = indices.reshape(-1).tolist()
    step = flat[1] - flat[0] if len(flat) > 1 else 1
    if step == 0 or list(positions := range(flat[0], flat[-1] + step, step)) != flat:
        return None
    return b.reshape(b.slice_axis(x, axis, positions), op.output.shape)


@rule("remove_gather_guard", on=Kind.GATHER, effect=Effect.LOSSY)
def drop_index_guard(op: Op, b: Builder) -> Tensor | None:
    """Indices that are in range need not wrap around."""
    size = op.input.shape[axis_option(op, op.input.rank)]
    modulo = op.inputs[1].made_by(Kind.FLOOR_MOD)
    shift = modulo and modulo.inputs[1].scalar == size and modulo.input.made_by(Kind.ADD)
    for indices, offset in operand_orders(shift) if shift else ():
        if offset.scalar == size and indices.shape == op.inputs[1].shape:
            return b.clone(op, op.input, indices)
    return None
