"""A constant folds along the right axis, and the shape that it broadcasts to is kept."""

import itertools

import numpy as np
import pytest

from support import assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import Kind
from tflopt.recipes import Sketch

AROUND_A_RELU = ("fuse_activation_function", "fuse_batchnorm_with_conv", "fuse_scales_and_shifts")


@pytest.mark.parametrize("passes", list(itertools.permutations(AROUND_A_RELU)))
@pytest.mark.parametrize("relu_first", [False, True])
def test_a_batch_norm_stays_behind_a_relu_in_any_order_of_passes(relu_first, passes):
    m = Sketch()
    steps = [lambda x: m.add(m.mul(x, [2.0, -1]), [-0.5, 0.5]), lambda x: m.op(Kind.RELU, x)]
    y = steps[not relu_first](steps[relu_first](m.conv(m.input((1, 5, 5, 2)), 2)))
    left = {"MUL": 1, "ADD": 1} if relu_first else {}
    assert optimized(m.model(y), *passes) == {"CONV_2D": 1, **left}


@pytest.mark.parametrize(("shape", "left"), [((3,), 1), ((3, 2), 0)])
def test_a_shift_that_widens_a_scalar_stays_before_the_layer(shape, left):
    m = Sketch()
    total = m.reduce(Kind.SUM, m.input(shape), [0], keep_dims=False)
    model = m.model(m.dense(m.reshape(m.add(total, m.random(2)), (1, 2)), 3))
    assert optimized(model, "fuse_add_to_fullyconnected_bias", level=2)["ADD"] == left


@pytest.mark.parametrize("kind", [Kind.MUL, Kind.ADD])
@pytest.mark.parametrize(("width", "units"), [(4, 4), (3, 5), (5, 3)])
def test_a_vector_after_a_dense_layer_goes_by_its_units(width, units, kind):
    m = Sketch()
    model = m.model(m.op(kind, m.dense(m.input((4, width)), units), m.random(units)))
    assert optimized(model, level=2) == {"FULLY_CONNECTED": 1}


@pytest.mark.parametrize(("length", "left"), [(4, 1), (1, 0)])
def test_a_vector_as_long_as_the_input_is_no_bias_of_one_unit(length, left):
    m = Sketch()
    model = m.model(m.add(m.dense(m.input((2, 4)), 1), m.random(length)))
    assert optimized(model, "fuse_add_with_fully_connected")["ADD"] == left


@pytest.mark.parametrize(("shape", "left"), [((1, 1), 1), ((1,), 0)])
def test_added_zeros_stay_if_they_raise_the_rank(shape, left):
    m = Sketch()
    model = m.model(m.op(Kind.NEG, m.add(m.input((3,)), np.zeros(shape))))
    assert optimized(model, "remove_unnecessary_add", "remove_noop")["ADD"] == left


def test_a_constant_loses_its_rank_when_it_moves_before_a_reshape():
    m = Sketch()
    before = as_bytes(m.model(m.mul(m.reshape(m.input((6,)), (1, 2, 3)), m.random(1, 1, 1))))
    after = rewritten(before, "forward_reshape_to_unaryop")
    assert_same_results(before, after)
    product, reshape = loads(after).ops
    assert (product.kind, reshape.kind) == (Kind.MUL, Kind.RESHAPE)
    assert max(tensor.rank for tensor in product.inputs) == 1


GROUPED = {
    "CONV_2D": lambda m, x: m.layer(Kind.CONV_2D, x, (4, 2, 2, 2), 0),
    "DEPTHWISE_CONV_2D": lambda m, x: m.depthwise(x, depth_multiplier=2),
}


@pytest.mark.parametrize("kind", GROUPED)
def test_a_batch_norm_scales_the_output_channels_of_each_group(kind):
    m = Sketch()
    y = GROUPED[kind](m, m.input((1, 4, 4, 4)))
    model = m.model(m.add(m.mul(y, m.random(y.shape[3])), m.random(y.shape[3])))
    assert optimized(model, "fuse_batchnorm_with_conv", "fuse_batchnorm_with_dwconv") == {kind: 1}


@pytest.mark.parametrize(("filter_shape", "left"), [((4, 2, 2, 2), 0), ((2, 2, 2, 4), 1)])
def test_a_grouped_deconvolution_is_scaled_only_if_each_channel_has_a_filter(filter_shape, left):
    m = Sketch()
    operands = [1, 6, 6, 4], m.random(*filter_shape), m.input((1, 3, 3, 4)), m.random(4)
    y = m.op(Kind.TRANSPOSE_CONV, *operands, stride_h=2, stride_w=2)
    before = as_bytes(m.model(m.add(m.mul(y, m.random(4)), m.random(4))))
    after = rewritten(before, "fuse_batchnorm_with_tconv")
    assert loads(after).op_counts()["MUL"] == left
    # LiteRT runs such a layer only once its groups are split.
    assert_same_results(*(rewritten(content, "split_grouped_conv") for content in (before, after)))
