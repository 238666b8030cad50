"""The cpu target's rewrites of convolutions, pools and pads."""

import numpy as np
import pytest

from support import assert_refuses, optimized
from tflopt.ir import Kind
from tflopt.recipes.sketch import Sketch, int8

INT8 = int8(0.02, -7)
STORAGES = [{}, {"storage": "half"}, {"storage": "int8"}, {"like": int8(0.05, 5)}]


def image(m, shape, options=()):
    return m.input(shape, INT8) if "like" in options else m.input(shape)


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
@pytest.mark.parametrize("amounts", [[(1, 1), (1, 1)], [(0, 3), (2, 0)], [(7, 6), (4, 4)]])
@pytest.mark.parametrize("options", [{}, {"like": INT8}])
def test_mirror_pad_becomes_slices(mode, amounts, options):
    m = Sketch()
    x = image(m, (-1, 9, 8, 8), options)
    y = m.op(Kind.MIRROR_PAD, x, np.int32([(0, 0), *amounts, (0, 0)]), mode=mode)
    counts = optimized(m.model(y), "substitute_mirror_pad_to_slices", tolerance=0)
    assert set(counts) - {"REVERSE_V2"} == {"SLICE", "CONCATENATION"}


def test_mirror_pad_of_a_dynamic_axis_stays():
    m = Sketch()
    y = m.op(Kind.MIRROR_PAD, m.input((1, -1, 64, 64)), np.int32([(0, 0), (1, 1), (1, 1), (0, 0)]))
    assert_refuses(m.model(y), "substitute_mirror_pad_to_slices")


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("size", [(16, 12), (19, 14), (18, 17), (21, 11)])
def test_winograd_along_one_axis(size, padding):
    m = Sketch()
    y = m.conv(m.input((-1, *size, 96)), 96, padding=padding, activation="RELU6")
    assert optimized(m.model(y), "use_winograd")["CONV_2D"] == 6


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_winograd_along_both_axes_of_a_wide_layer(padding):
    m = Sketch()
    y = m.conv(m.input((1, 31, 34, 192)), 192, padding=padding)
    assert optimized(m.model(y), "use_winograd", tolerance=3e-5)["CONV_2D"] == 36


def test_winograd_keeps_the_other_axis_as_it_was():
    m = Sketch()
    options = {"padding": "SAME", "stride_h": 2}
    y = m.layer(Kind.CONV_2D, m.input((1, 20, 24, 64)), (64, 5, 3, 64), 0, **options)
    assert optimized(m.model(y), "use_winograd")["CONV_2D"] == 6


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 32, 32, 16), {}),
        ((1, 2, 2, 128), {"padding": "SAME"}),
        ((1, -1, -1, 128), {"padding": "SAME"}),
        ((1, 32, 32, 128), {"stride_h": 2, "stride_w": 2}),
        ((1, 32, 32, 128), {"dilation_h_factor": 2, "dilation_w_factor": 2}),
        *[((1, 32, 32, 128), storage) for storage in STORAGES[1:]],
    ],
)
def test_winograd_is_not_for(shape, options):
    m = Sketch()
    assert_refuses(m.model(m.conv(image(m, shape, options), shape[-1], **options)), "use_winograd")


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((7, 7), {"padding": "SAME", "activation": "RELU"}),
        ((7, 7), {"storage": "half"}),
        ((6, 9), {"padding": "SAME", "stride_h": 2, "stride_w": 2}),
        ((7, 5), {"padding": "SAME", "dilation_h_factor": 2}),
        ((1, 31), {"padding": "SAME"}),
    ],
)
def test_a_large_depthwise_filter_is_split(size, options):
    m = Sketch()
    y = m.layer(Kind.DEPTHWISE_CONV_2D, m.input((-1, 20, 33, 16)), (1, *size, 16), 3, **options)
    counts = optimized(m.model(y), "split_large_depthwise")
    assert counts["DEPTHWISE_CONV_2D"] == counts["ADD"] + 1 > 1


def test_a_depthwise_filter_of_25_taps_stays():
    m = Sketch()
    assert_refuses(m.model(m.depthwise(m.input((1, 20, 20, 16)), 5)), "split_large_depthwise")


@pytest.mark.parametrize("options", [{"padding": "SAME"}, {"stride_h": 2}, {"like": INT8}])
def test_a_large_pool_goes_axis_by_axis(options):
    m = Sketch()
    x = image(m, (1, 20, 20, 8), options)
    y = m.op(Kind.MAX_POOL_2D, x, filter_height=9, filter_width=8, **options)
    assert optimized(m.model(y), "split_large_pool", tolerance=0) == {"MAX_POOL_2D": 2}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    "options",
    [
        {"padding": "SAME", "activation": "RELU"},
        {"stride_h": 2, "stride_w": 2, "padding": "SAME"},
        {"dilation_h_factor": 2},
    ],
)
def test_a_narrow_convolution_computes_several_columns(storage, options):
    m = Sketch()
    y = m.conv(image(m, (-1, 16, 47, 8), storage), 2, 7, **storage, **options)
    counts = optimized(m.model(y), "widen_narrow_conv")
    assert (counts["CONV_2D"], counts["RESHAPE"]) == (1, 1)


def test_a_bias_need_not_be_a_vector():
    m = Sketch()
    y = m.op(Kind.CONV_2D, m.input((1, 16, 47, 8)), m.random(2, 7, 7, 8), m.random(1, 2))
    assert optimized(m.model(y), "widen_narrow_conv")["RESHAPE"] == 1


@pytest.mark.parametrize("options", [{}, {"depth_multiplier": 2}, {"dilation_w_factor": 2}])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_narrow_depthwise_convolution_becomes_a_full_one(channels, options):
    m = Sketch()
    y = m.depthwise(m.input((1, 20, 40, channels)), padding="SAME", **options)
    assert optimized(m.model(y), "widen_narrow_conv")["CONV_2D"] == 1


def test_a_narrow_pointwise_convolution_gains_nothing():
    m = Sketch()
    assert_refuses(m.model(m.conv(m.input((1, 32, 32, 64)), 8, 1)), "widen_narrow_conv")


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("channels", [3, 32])
@pytest.mark.parametrize(("size", "stride"), [(2, 2), (3, 2), (4, 2), (5, 2), (3, 4), (4, 3)])
def test_transpose_conv_becomes_a_convolution(size, stride, channels, padding):
    m = Sketch()
    y = m.transpose_conv(m.input((1, 12, 10, 32)), channels, size, stride, padding=padding)
    assert "TRANSPOSE_CONV" not in optimized(m.model(y), "substitute_tconv_to_conv")


@pytest.mark.parametrize("storage", [STORAGES[1], STORAGES[3]])
def test_transpose_conv_keeps_the_storage_of_its_weights(storage):
    m = Sketch()
    x = image(m, (1, 12, 10, 32), storage)
    y = m.transpose_conv(x, 2, 2, 2, activation="RELU", **storage)
    counts = optimized(m.model(y), "substitute_tconv_to_conv", steps=1)
    assert (counts["CONV_2D"], counts["DEQUANTIZE"] > 0) == (1, storage == {"storage": "half"})


@pytest.mark.parametrize(("down", "across"), [(1, 2), (2, 1), (2, 3)])
def test_transpose_conv_with_unequal_strides(down, across):
    m = Sketch()
    x, shape = m.input((2, 12, 10, 32)), [2, 12 * down - 1 + (down == 1), 10 * across, 8]
    options = {"padding": "SAME", "stride_h": down, "stride_w": across}
    y = m.op(Kind.TRANSPOSE_CONV, shape, m.random(8, 3, 5, 32), x, **options)
    assert "TRANSPOSE_CONV" not in optimized(m.model(y), "substitute_tconv_to_conv")


@pytest.mark.parametrize("half_pixel_centers", [False, True])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("factors", "size"), [((2, 2), 3), ((4, 4), 3), ((2, 2), 5), ((1, 2), 3)])
def test_a_convolution_reads_the_image_before_it_is_repeated(
    factors, size, padding, half_pixel_centers
):
    m = Sketch()
    x, sizes = m.input((-1, 12, 14, 16)), [12 * factors[0], 14 * factors[1]]
    large = m.op(Kind.RESIZE_NEAREST_NEIGHBOR, x, sizes, half_pixel_centers=half_pixel_centers)
    y = m.conv(large, 16, size, padding=padding, activation="RELU")
    assert "RESIZE_NEAREST_NEIGHBOR" not in optimized(m.model(y), "fuse_resize_with_conv")


@pytest.mark.parametrize(("sizes", "corners"), [([24, 24], True), ([18, 18], False)])
def test_a_resize_that_does_not_repeat_evenly_stays(sizes, corners):
    m = Sketch()
    x = m.op(Kind.RESIZE_NEAREST_NEIGHBOR, m.input((1, 12, 12, 16)), sizes, align_corners=corners)
    assert_refuses(m.model(m.conv(x, 16, padding="SAME")), "fuse_resize_with_conv")
