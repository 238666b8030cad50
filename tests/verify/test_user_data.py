"""`--inputs`: the data must run, or the user must be told why not."""

import zipfile

import numpy as np
import pytest

from support.command import tflopt
from support.faults import saved
from tflopt.ir import DType, Kind, Model, Signature
from tflopt.recipes.sketch import Sketch, int8


@pytest.fixture
def run(tmp_path):
    def with_data(model, *flags, status=0, **arrays):
        np.savez(tmp_path / "data.npz", **arrays)
        source, data = saved(model, tmp_path / "in.tflite"), tmp_path / "data.npz"
        options = "-O2", "--strict", "--inputs", data, *flags
        return tflopt(source, tmp_path / "out.tflite", *options, status=status).output

    return with_data


def scaled_layer(m, x):
    return m.mul(m.dense(x, 4), 2.0)


def flattened_by_its_shape():
    m = Sketch()
    y = m.conv(m.input((-1, 4, 4, 3)), 8, 1)
    batch = m.slice_axis(m.op(Kind.SHAPE, y), 0, range(1))
    return m.model(m.dense(m.op(Kind.RESHAPE, y, m.concat([batch, m.constant([128])], 0)), 4))


@pytest.mark.parametrize(("batch", "status"), [(1, 0), (2, 0), (3, 3)])
def test_a_batch_is_cut_to_a_size_that_a_pass_fixed(batch, status, run):
    shape, data = f"--input-shape=x0={batch},4,4,3", Sketch().random(4, 4, 4, 3)
    text = run(flattened_by_its_shape(), shape, x0=data, status=status)
    assert ("now takes [3, 4, 4, 3]" if status else "1 output") in text


def test_an_input_that_is_left_out_gets_the_batch_of_the_others(run):
    m = Sketch()
    model = m.model(scaled_layer(m, m.concat([m.input((-1, 8)), m.input((-1, 8))], 1)))
    assert "1 changed region, 1 output" in run(model, x0=m.random(4, 8))


def test_data_on_which_the_original_fails(run):
    m = Sketch()
    rows = m.op(Kind.GATHER, m.random(10, 8), m.input((4,), (DType.INT32, None)))
    text = run(m.model(scaled_layer(m, rows)), x0=np.int32([1, 2, 3, 10]), status=3)
    assert "the original fails on this data" in text


def test_integers_do_not_wrap(run):
    m = Sketch()
    model = m.model(m.dense(m.input((1, 2), int8(0.1)), 4, like=int8(0.1)))
    assert "cannot hold 7 to 200" in run(model, x0=np.uint8([[7, 200]]), status=3)


def test_signatures_may_share_a_name_at_different_shapes(run):
    graphs = []
    for rows in (8, 1):
        m = Sketch()
        graphs.append(m.graph(scaled_layer(m, m.input((rows, 4))), f"rows{rows}"))
    model = Model(graphs)
    model.signatures = [
        Signature(g.name, g, [("tokens", g.inputs[0])], [("y", g.outputs[0])]) for g in graphs
    ]
    assert "2 outputs" in run(model, tokens=Sketch().random(8, 4))


def test_a_file_without_arrays(run):
    assert "holds no array" in run(flattened_by_its_shape(), status=3)


@pytest.mark.parametrize("damage", ["bytes", "member"])
def test_a_damaged_file(damage, tmp_path):
    source, data = saved(flattened_by_its_shape(), tmp_path / "in"), tmp_path / "data.npz"
    if damage == "bytes":
        np.savez_compressed(data, x0=np.ones((64, 4, 4, 3), np.float32))
        content = bytearray(data.read_bytes())
        content[56:64] = b"\xff" * 8
        data.write_bytes(content)
    else:
        with zipfile.ZipFile(data, "w") as archive:
            archive.writestr("x0", "no array")
    text = tflopt(source, tmp_path / "out", "--inputs", data, status=3).output
    assert text.count("\n") == 1
    assert "data.npz" in text


@pytest.mark.parametrize(("length", "status"), [(8, 0), (5, 3)])
def test_a_model_that_fails_at_its_placeholder_size(length, status, run):
    m = Sketch()
    model = m.model(scaled_layer(m, m.op(Kind.RESHAPE, m.input((1, -1, 8)), [-1, 32])))
    text = run(model, x0=m.random(1, length, 8), status=status)
    assert ("fails on this data" if status else "1 output") in text


def test_an_input_whose_size_cannot_be_guessed_is_asked_for(run):
    m = Sketch()
    model = m.model(scaled_layer(m, m.add(m.input((-1, -1, 8)), m.input((-1, 8)))))
    assert "give 'x1' too" in run(model, x0=m.random(2, 5, 8), status=3)
