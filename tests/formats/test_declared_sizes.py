"""A tiny file that declares huge tensors costs little memory, under a cap that they exceed."""

import os
import resource
import subprocess

import numpy as np
import pytest

from support.command import COMMAND
from support.faults import saved
from tflopt.ir import Kind, Record
from tflopt.recipes import Sketch

SIDE = 40_000
ADDRESS_SPACE = 3 << 30  # One tensor of SIDE x SIDE floats is twice as large.
MOST_RESIDENT_KB = 400_000


def huge_input(m):
    return m.add(m.mul(m.input((1, SIDE, SIDE, 1)), 2.0), 0.0)


def huge_fill(m):
    return m.add(m.input((1,)), m.op(Kind.NEG, m.op(Kind.FILL, [SIDE, SIDE], 1.0)))


def huge_broadcast(m):
    x = m.input((1,))
    ramp = m.op(Kind.CAST, m.op(Kind.RANGE, 0, SIDE * SIDE, 1), like=x)
    return [m.mul(x, ramp), m.op(Kind.BROADCAST_TO, m.random(1), [SIDE, SIDE])]


def huge_sparse_constant(m):
    levels = [Record("DimensionMetadata", {"dense_size": SIDE}) for _ in range(2)]
    layout = {"traversal_order": np.int32([0, 1]), "dim_metadata": levels}
    sparse = m.constant(m.random(2))
    sparse.shape, sparse.stored = (SIDE, SIDE), {"sparsity": Record("SparsityParameters", layout)}
    return m.op(Kind.ADD, m.input((1,)), m.op(Kind.DENSIFY, sparse))


@pytest.mark.parametrize("target", ["cpu", "gpu", "micro"])
def test_declared_sizes_are_not_allocated(target, tmp_path, out):
    m = Sketch()
    outputs = [huge_input(m), huge_fill(m), *huge_broadcast(m), huge_sparse_constant(m)]
    source = saved(m.model(outputs), tmp_path / "in.tflite")
    assert source.stat().st_size < 4000
    process = subprocess.Popen(
        [*COMMAND, source, out, "-O3", "--target", target, "--pass", "fold_densify"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE,) * 2),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    assert usage.ru_maxrss < MOST_RESIDENT_KB
    assert out.stat().st_size < 8000
