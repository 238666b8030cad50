"""A sparse constant becomes a dense one."""

import numpy as np

from tflopt.ir import Kind, Record
from tflopt.recipes import Sketch

EXPECT = "DENSIFY=0"


def build(m: Sketch):
    columns = {
        "format": "SPARSE_CSR",
        "array_segments": _ints(0, 1, 2),
        "array_indices": _ints(2, 0),
    }
    levels = [Record("DimensionMetadata", fields) for fields in ({"dense_size": 2}, columns)]
    layout = {"traversal_order": np.int32([0, 1]), "dim_metadata": levels}
    sparse = m.constant(m.random(2))
    sparse.shape, sparse.stored = (2, 3), {"sparsity": Record("SparsityParameters", layout)}
    return m.add(m.input((2, 3)), m.op(Kind.DENSIFY, sparse))


def _ints(*values):
    return Record("Int32Vector", {"values": np.int32(values)})
