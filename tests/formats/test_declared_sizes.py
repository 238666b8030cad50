"""A tiny file that declares huge tensors, archives or calls costs little memory and time."""

import os
import resource
import subprocess
import tracemalloc
import zipfile

import numpy as np
import pytest

from fuzz.cases import built_recipe
from support.command import COMMAND, tflopt
from support.faults import saved
from support.samples import altered
from tflopt.formats import dumps, load, loads
from tflopt.ir import Kind, Model, Record
from tflopt.recipes import Sketch
from tflopt.runtime import child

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


def status_under_cap(*args):
    process = subprocess.Popen(
        [*COMMAND, *args],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE,) * 2),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert usage.ru_maxrss < MOST_RESIDENT_KB
    return process.returncode


@pytest.fixture
def huge(tmp_path):
    m = Sketch()
    outputs = [huge_input(m), huge_fill(m), *huge_broadcast(m), huge_sparse_constant(m)]
    source = saved(m.model(outputs), tmp_path / "in.tflite")
    assert source.stat().st_size < 4000
    return source


@pytest.mark.parametrize("target", ["cpu", "gpu", "micro"])
def test_declared_sizes_are_not_allocated(target, huge, out):
    assert status_under_cap(huge, out, "-O3", "--target", target, "--pass", "fold_densify") == 0
    assert out.stat().st_size < 8000


def test_nor_do_the_other_commands_allocate_them(huge):
    assert status_under_cap("inspect", huge) == 0
    assert status_under_cap("verify", huge, huge) == 0
    assert status_under_cap("bench", huge) == 3


def test_named_passes_share_one_allowance(source, out):
    m = Sketch()
    x = m.input((1 << 20, 10))
    saved(m.model([m.add(x, m.random(10)) for _ in range(100)]), source)
    assert status_under_cap(source, out, "--pass", "expand_broadcast_const", "--no-verify") == 0
    assert 40 << 20 < out.stat().st_size < 64 << 20


def test_an_operator_s_version_is_no_size(source, out):
    def change(model):
        for code in model.operatorCodes:
            code.version = 2**31 - 1

    source.write_bytes(altered(source.read_bytes(), change))
    assert status_under_cap(source, out, "-O3", "--target", "gpu", "--no-verify") == 0


def test_a_long_lstm_is_not_unrolled(source, out):
    def change(model):
        model.subgraphs[0].tensors[0].shape = [1, 1001, 3]

    source.write_bytes(altered(built_recipe("UnidirectionalSequenceLSTM_000")[0], change))
    run = tflopt(source, out, "--pass", "unroll_unidirseqlstm", "--no-verify", "-v")
    assert "over 1000 steps" in run.stderr


def test_bench_limits_the_runtime_s_memory(source, monkeypatch):
    m = Sketch()
    spread = m.op(Kind.TILE, m.input((4, 4)), [4096, 1024])
    saved(m.model(m.reduce(Kind.SUM, spread, [0, 1])), source)
    monkeypatch.setattr(child, "_BASE_MEMORY", 200 << 20)
    assert "cannot run" in tflopt("bench", source, "--seconds", "0", status=3).stderr


def test_the_appended_zip_is_streamed(source, out):
    with zipfile.ZipFile(source, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("zeros", bytes(20 << 20))
    model = load(source)
    tracemalloc.start()
    content = dumps(model, model.format)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20
    assert loads(content).archive.getinfo("zeros").file_size == 20 << 20


def nested(depth, calls):
    """Each graph calls the next one `calls` times."""
    m = Sketch()
    graphs = [m.graph(m.op(Kind.TANH, m.input((2,))), "innermost")]
    for _ in range(depth):
        m = Sketch()
        x = m.input((2,))
        options = {"name": "call", "composite_attributes": b"\0\0\1"}
        options["decomposition_subgraph_index"] = graphs[0]
        for _ in range(calls):
            x = m.op(Kind.STABLEHLO_COMPOSITE, x, like=x, shape=(2,), **options)
        graphs.insert(0, m.graph(x, "caller"))
    return Model(graphs)


@pytest.mark.parametrize(("depth", "calls", "cause"), [(65, 1, "64 deep"), (30, 2, "unfold to")])
def test_calls_are_limited(depth, calls, cause, source, out):
    saved(nested(depth, calls), source)
    assert cause in tflopt(source, out, "-O3", "--target", "cpu", status=3).stderr
    assert cause in tflopt("inspect", source, status=3).stderr
    tflopt(source, out, "-O0", "--no-verify")


def test_the_deepest_calls_are_rewritten_and_verified(source, out):
    tflopt(saved(nested(64, 1), source), out, "-O3", "--target", "cpu", "--strict")
