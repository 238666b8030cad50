"""Sparse storage to dense values."""

import numpy as np

from tflopt.ir.dtype import Array
from tflopt.ir.record import Record


def densify(values: Array, shape: tuple[int, ...], sparsity: Record, fill: int = 0) -> Array:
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
            offsets = offsets.repeat(np.diff(segments)) + indices * stride
        else:
            offsets = (offsets[:, None] + np.arange(level["dense_size"]) * stride).ravel()
    dense = np.full(shape, fill, values.dtype)
    dense.flat[offsets] = values[: offsets.size]
    return dense
