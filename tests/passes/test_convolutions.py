import itertools

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten, run_model
from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8


def spatial(height, width):
    return [(0, 0), height, width, (0, 0)]


@pytest.mark.parametrize("layer", [lambda m, x, **o: m.conv(x, 2, **o), Sketch.depthwise])
@pytest.mark.parametrize(
    ("size", "stride", "amounts", "left"),
    [(6, 1, (1, 1), 0), (6, 2, (0, 1), 0), (6, 2, (1, 1), 1), (7, 2, (1, 1), 0), (6, 1, (2, 0), 1)],
)
def test_a_pad_fuses_only_where_same_pads_alike(layer, size, stride, amounts, left):
    m = Sketch()
    x = m.pad(m.input((-1, size, size, 2), int8(0.05, 7)), spatial(amounts, amounts))
    y = layer(m, x, stride_h=stride, stride_w=stride, like=int8(0.1))
    assert optimized(m.model(y), "fuse_pad")["PAD"] == left


@pytest.mark.parametrize(("stride", "left"), [(1, 0), (2, 1)])
def test_a_pad_on_dynamic_axes_fuses_only_without_a_stride(stride, left):
    m = Sketch()
    x = m.pad(m.input((1, -1, -1, 2)), spatial((1, 1), (1, 1)))
    y = m.conv(x, 2, stride_h=stride, stride_w=stride)
    assert optimized(m.model(y), "fuse_pad")["PAD"] == left


def test_a_pad_that_two_layers_share_goes_with_the_second():
    m = Sketch()
    x = m.pad(m.input((1, 5, 5, 2)), spatial((1, 1), (1, 1)))
    assert optimized(m.model([m.conv(x, 2), m.conv(x, 3)]), "fuse_pad") == {"CONV_2D": 2}


@pytest.mark.parametrize(
    ("first", "value", "pool", "left"),
    [
        (Kind.NEG, -np.inf, Kind.MAX_POOL_2D, 0),
        (Kind.RELU, 0.0, Kind.MAX_POOL_2D, 0),
        (Kind.NEG, 0.0, Kind.MAX_POOL_2D, 1),
        (Kind.RELU, 1.0, Kind.MAX_POOL_2D, 1),
        (Kind.RELU, 0.0, Kind.AVERAGE_POOL_2D, 1),
    ],
)
def test_a_pad_fuses_into_a_pool_only_if_it_never_counts(first, value, pool, left):
    m = Sketch()
    x = m.op(Kind.PADV2, m.op(first, m.input((1, 5, 5, 2))), spatial((1, 1), (1, 1)), value)
    y = m.op(pool, x, filter_height=3, filter_width=3)
    assert optimized(m.model(y), "fuse_pad")["PADV2"] == left


def test_a_pad_is_not_the_crop_of_a_transposed_convolution():
    m = Sketch()
    x = m.pad(m.input((1, 4, 4, 2)), spatial((1, 1), (1, 1)))
    assert_refuses(m.model(m.transpose_conv(x, 2, stride=1)), "fuse_pad")


@pytest.mark.parametrize(
    ("size", "padding", "fusable"),
    [
        (3, "VALID", {(0, 1), (1, 1)}),
        (4, "VALID", {(1, 1), (1, 2)}),
        (3, "SAME", {(1, 0)}),
        (2, "VALID", {(0, 1)}),
    ],
)
def test_only_crops_that_the_kernels_can_express_are_fused(size, padding, fusable):
    for before, after in list(itertools.product(range(3), repeat=2))[1:]:
        m = Sketch()
        y = m.transpose_conv(m.input((1, 4, 4, 2)), 3, size, padding=padding, activation="RELU")
        kept = range(before, y.shape[1] - after)
        counts = optimized(
            m.model(m.slice(y, [None, kept, kept, range(1, 3)])), "fuse_slice_with_tconv"
        )
        assert counts["SLICE"] == ((before, after) not in fusable)


@pytest.mark.parametrize("layer", [lambda m, x, **o: m.conv(x, 2, **o), Sketch.depthwise])
@pytest.mark.parametrize(
    ("pads", "crops", "left"),
    [([[2, 3], [3, 5]], [[0, 1], [0, 2]], 0), ([[4, 1], [0, 2]], [[0, 1], [0, 2]], 1)],
)
def test_blocks_become_dilations(layer, pads, crops, left):
    m = Sketch()
    x = m.op(Kind.SPACE_TO_BATCH_ND, m.input((-1, 7, 7, 2), int8(0.05, 3)), [2, 3], pads)
    y = m.op(Kind.BATCH_TO_SPACE_ND, layer(m, x, activation="RELU", like=int8(0.1)), [2, 3], crops)
    counts = optimized(m.model(y), "fuse_dilated_conv")
    assert (counts["PAD"], counts.total()) == (left, 1 + left)


@pytest.mark.parametrize(("axis", "shape"), [(1, (3, 1, 3, 2)), (2, (3, 3, 1, 2))])
def test_one_dimensional_blocks_become_a_dilation(axis, shape):
    m = Sketch()
    x = m.op(Kind.SPACE_TO_BATCH_ND, m.input((-1, 10, 2)), [4], [[4, 6]])
    y = m.layer(Kind.CONV_2D, m.op(Kind.EXPAND_DIMS, x, axis), shape, 0)
    y = m.op(Kind.BATCH_TO_SPACE_ND, m.op(Kind.RESHAPE, y, [-1, 3, 3]), [4], [[0, 2]])
    assert optimized(m.model(y), "fuse_dilated_conv") == {"RESHAPE": 2, "CONV_2D": 1}


@pytest.mark.parametrize(("padding", "blocks"), [("SAME", [2, 2]), ("VALID", [4, 1])])
def test_other_uses_of_blocks_are_no_dilation(padding, blocks):
    m, nothing = Sketch(), [[0, 0], [0, 0]]
    x = m.op(Kind.SPACE_TO_BATCH_ND, m.input((1, 8, 8, 2)), [2, 2], nothing)
    y = m.op(Kind.BATCH_TO_SPACE_ND, m.conv(x, 2, padding=padding), blocks, nothing)
    assert_refuses(m.model(y), "fuse_dilated_conv")


def grouped(storage, shape):
    m = Sketch()
    kind, options = ((int8(0.02),), {"like": int8(0.05)}) if storage == "int8" else ((), {})
    options |= {"storage": storage, "activation": "RELU6", "padding": "SAME", "stride_w": 2}
    return m.model(m.layer(Kind.CONV_2D, m.input((-1, 5, 5, 4), *kind), shape, 0, **options))


@pytest.mark.parametrize("storage", ["float", "half", "int8"])
@pytest.mark.parametrize("channels", [4, 8])
def test_groups_of_one_channel_are_depthwise(storage, channels):
    model = grouped(storage, (channels, 3, 2, 1))
    counts = optimized(model, "substitute_grouped_conv_to_depthwise", steps=1)
    assert (counts["DEPTHWISE_CONV_2D"], counts["CONV_2D"]) == (1, 0)


@pytest.mark.parametrize("storage", ["float", "half", "int8"])
def test_each_group_takes_its_own_weights_and_scales(storage):
    counts = optimized(grouped(storage, (6, 3, 3, 2)), "split_grouped_conv")
    assert (counts["SPLIT"], counts["CONV_2D"], counts["CONCATENATION"]) == (1, 2, 1)


@pytest.mark.parametrize("group_axis", [0, 3])
def test_a_grouped_deconvolution_matches_its_formula(group_axis):
    m = Sketch()
    filters, bias, x = m.random(2, 3, 2, 2, 2), m.random(6), m.random(1, 3, 3, 4)
    operands = [1, 6, 6, 6], np.concatenate(filters, group_axis), m.input(x.shape), bias
    model = m.model(m.op(Kind.TRANSPOSE_CONV, *operands, stride_h=2, stride_w=2))
    (got,) = run_model(rewritten(model, "split_grouped_conv"), [x])
    want = np.einsum("nhwgi,goyxi->nhywxgo", x.reshape(1, 3, 3, 2, 2), filters)
    np.testing.assert_allclose(got, want.reshape(1, 6, 6, 6) + bias, atol=1e-5)
