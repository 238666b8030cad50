"""Sparse storage to dense values."""

from math import prod

import numpy as np

from tflopt.ir.dtype import Array
from tflopt.ir.record import Record

_MOST_ELEMENTS_PER_VALUE = 1024
_ALWAYS_AFFORDABLE = 2**24


def densify(values: Array, shape: tuple[int, ...], sparsity: Record) -> Array | None:
    """None if the description is damaged, or the result out of all proportion to the file."""
    size = prod(shape)
    if size > max(_ALWAYS_AFFORDABLE, values.size * _MOST_ELEMENTS_PER_VALUE):
        return None
    dense = np.zeros(shape, values.dtype)
    try:
        offsets = _offsets(shape, sparsity)
        dense.flat[offsets] = values[: offsets.size].reshape(offsets.shape)
    except (IndexError, KeyError, ValueError):
        return None
    return dense


def _offsets(shape: tuple[int, ...], sparsity: Record) -> Array:
    """Walks the storage levels, outermost first, to find where each stored value belongs."""
    order = [int(axis) for axis in sparsity.fields["traversal_order"]]
    levels = [level.fields for level in sparsity.fields["dim_metadata"]]
    rank = len(shape)
    blocks = {
        rank + block: (int(axis), levels[order.index(rank + block)]["dense_size"])
        for block, axis in enumerate(sparsity.fields.get("block_map", ()))
    }
    strides = [int(np.prod(shape[axis + 1 :])) for axis in range(rank)]
    block_sizes = dict(blocks.values())

    offsets: Array = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        in_block = axis in blocks
        stride = strides[blocks[axis][0]] if in_block else strides[axis] * block_sizes.get(axis, 1)
        if level.get("format") == "SPARSE_CSR":
            segments, indices = (
                level[name].fields.get("values", np.zeros(0)).astype(np.int64)
                for name in ("array_segments", "array_indices")
            )
            if np.abs(np.diff(segments)).sum() != indices.size:
                raise ValueError("the segments do not fit the indices")
            offsets = offsets.repeat(np.diff(segments)) + indices * stride
        elif max(offsets.size, 1) * level["dense_size"] > prod(shape):
            raise ValueError("a level is larger than the tensor")
        else:
            offsets = (offsets[:, None] + np.arange(level["dense_size"]) * stride).ravel()
    return offsets
