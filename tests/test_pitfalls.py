"""Graphs that other optimizers have miscompiled, and that no pass family's tests contain."""

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten
from tflopt.formats import loads
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch

TO_CHANNELS_FIRST, TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def test_an_output_inside_a_spelled_out_activation_survives():
    m = Sketch()
    x = m.input((2, 8))
    gate = m.op(Kind.RELU6, m.add(x, 3.0))
    model = m.model([m.mul(m.mul(x, gate), 1 / 6), gate])
    assert optimized(model, level=2)["ADD"] == 1


def test_a_second_reader_behind_a_reshape_gets_the_unscaled_values():
    m = Sketch()
    rows = m.reshape(m.dense(m.input((6, 4)), 5), (2, 3, 5))
    model = m.model([m.mul(rows, m.random(5)), m.op(Kind.TANH, rows)])
    assert optimized(model, level=2)["MUL"] == 1


def test_a_shared_constant_keeps_its_rank_for_its_other_reader():
    m = Sketch()
    scale = m.constant(m.random(4))
    moved = m.transpose(m.input((1, 4, 4, 4)), TO_CHANNELS_FIRST)
    image = m.transpose(m.mul(moved, scale), TO_CHANNELS_LAST)
    model = m.model([image, m.mul(m.input((4, 4)), scale)])
    assert optimized(model, level=2) == {"MUL": 2}


def test_a_shift_that_widens_a_scalar_stays_before_the_layer():
    m = Sketch()
    total = m.reduce(Kind.SUM, m.input((3,)), [0], keep_dims=False)
    model = m.model(m.dense(m.reshape(m.add(total, m.random(2)), (1, 2)), 3))
    assert optimized(model, level=2)["ADD"] == 1


@pytest.mark.parametrize("kind", [Kind.MUL, Kind.ADD])
@pytest.mark.parametrize(("width", "units"), [(4, 4), (3, 5), (5, 3)])
def test_a_vector_after_a_dense_layer_goes_by_its_units(width, units, kind):
    m = Sketch()
    model = m.model(m.op(kind, m.dense(m.input((4, width)), units), m.random(units)))
    assert optimized(model, level=2) == {"FULLY_CONNECTED": 1}


def test_a_vector_as_long_as_the_input_is_no_bias_of_one_unit():
    m = Sketch()
    model = m.model(m.add(m.dense(m.input((2, 4)), 1), m.random(4)))
    assert_refuses(model, "fuse_add_with_fully_connected")


def test_a_constant_loses_its_rank_when_it_moves_before_a_reshape():
    m = Sketch()
    scaled = m.mul(m.reshape(m.input((6,)), (1, 2, 3)), m.random(1, 1, 1))
    assert optimized(m.model(m.reshape(scaled, (6,))), level=2) == {"MUL": 1}


@pytest.mark.parametrize("shape", [(3, 3, 1), (3, 1, 3)])
def test_a_reshape_that_moves_a_unit_axis_does_not_undo_a_transpose(shape):
    m = Sketch()
    swapped = m.transpose(m.input((3, 1, 3)), (1, 2, 0))
    assert optimized(m.model(m.reshape(swapped, shape)), level=2)["TRANSPOSE"] == 1


@pytest.mark.parametrize("axis", range(-4, 4))
def test_the_axis_of_a_pack_follows_a_transpose(axis):
    m = Sketch()
    parts = [m.transpose(m.input((2, 2, 2)), (1, 2, 0)) for _ in range(2)]
    model = m.model(m.op(Kind.PACK, *parts, axis=axis, values_count=2))
    assert optimized(model, level=2)["TRANSPOSE"] <= 2


@pytest.mark.parametrize("axis", range(-3, 3))
def test_the_axis_of_an_unpack_follows_a_transpose(axis):
    m = Sketch()
    moved = m.transpose(m.input((2, 2, 2)), (1, 2, 0))
    parts = m.multi_op(Kind.UNPACK, moved, axis=axis, num=2)
    model = m.model([m.transpose(part, (1, 0)) for part in parts])
    assert optimized(model, level=2)["TRANSPOSE"] <= 1


def test_both_operands_of_a_squared_difference_follow_a_transpose():
    m = Sketch()
    a, b = (m.transpose(m.input((1, 3, 3, 3)), TO_CHANNELS_FIRST) for _ in range(2))
    model = m.model(m.transpose(m.op(Kind.SQUARED_DIFFERENCE, a, b), TO_CHANNELS_LAST))
    assert optimized(model, level=2) == {"SQUARED_DIFFERENCE": 1}


@pytest.mark.parametrize(
    ("amounts", "padding"),
    [
        pytest.param([(0, 0), (1, 1), (1, 1), (0, 0)], "SAME", id="the layer pads already"),
        pytest.param([(0, 0), (1, 1), (1, 1), (1, 0)], "VALID", id="channels are padded too"),
    ],
)
def test_a_pad_that_same_cannot_stand_for_stays(amounts, padding):
    m = Sketch()
    model = m.model(m.conv(m.pad(m.input((1, 6, 6, 3)), amounts), 4, padding=padding))
    assert optimized(model, "fuse_pad")["PAD"] == 1


def test_a_new_int16_bias_has_the_scale_of_input_times_weights():
    m = Sketch()
    x = m.input((2, 8), (DType.INT16, Quant(1e-4)))
    inner = m.dense(x, 4, like=(DType.INT16, Quant(4e-4)))
    shift = m.quantized(m.random(4))
    wide = Constant(shift.stored.astype(np.int16), DType.INT16, shift.quant)
    model = m.model(m.add(inner, wide, like=(DType.INT16, Quant(2e-4))))
    result = rewritten(model, "fuse_add_with_fully_connected")
    assert optimized(model, "fuse_add_with_fully_connected", steps=1) == {"FULLY_CONNECTED": 1}
    data, weights, bias = loads(result).main.ops[0].inputs
    assert bias.dtype is DType.INT64
    np.testing.assert_allclose(bias.quant.scales, weights.quant.scales * data.quant.scale, 1e-6)


def test_the_axis_of_a_moved_split_is_still_a_scalar():
    m = Sketch()
    moved = m.transpose(m.input((1, 4, 4, 4)), TO_CHANNELS_FIRST)
    parts = m.multi_op(Kind.SPLIT, 1, moved, num_splits=2)
    model = m.model([m.transpose(part, TO_CHANNELS_LAST) for part in parts])
    assert optimized(model, level=2) == {"SPLIT": 1}
    (split,) = loads(rewritten(model, level=2)).main.ops
    assert split.input.shape == ()
