"""The cpu target's rewrites that skip work, or lengthen the kernels' inner loops."""

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten
from tflopt.formats import loads
from tflopt.ir import Constant, Kind
from tflopt.ops.work import multiply_accumulates
from tflopt.recipes.sketch import Sketch, int8

INT8 = int8(0.03, -5)
FLOAT_OR_INT8 = pytest.mark.parametrize("options", [{}, {"like": INT8}], ids=["float", "int8"])


def image(m, shape, options):
    return m.input(shape, INT8) if "like" in options else m.input(shape)


def checked(model, name, **options):
    """The result's operators, once it is known to compute the same."""
    optimized(model, name, **options)
    return loads(rewritten(model, name)).main.ops


def macs(ops):
    return sum(map(multiply_accumulates, ops))


@pytest.mark.parametrize("kind", [Kind.SUB, Kind.DIV, Kind.PRELU])
def test_a_constant_for_each_of_few_channels_is_repeated(kind):
    m = Sketch()
    (op,) = checked(m.model(m.op(kind, m.input((-1, 20, 30, 3)), m.random(3))), "widen_broadcast")
    assert op.inputs[1].shape == (30, 3)


def test_a_computed_operand_on_the_left_is_repeated():
    m = Sketch()
    y = m.sub(m.input((2, 1, 1, 8, 1)), m.input((2, 40, 16, 8, 2)), activation="RELU")
    assert checked(m.model(y), "widen_broadcast", tolerance=0)[-1].input.shape == (2, 1, 16, 8, 2)


def test_an_operand_for_each_pixel_is_not_repeated():
    m = Sketch()
    y = m.mul(m.input((1, 40, 40, 3)), m.input((1, 40, 40, 1)))
    assert_refuses(m.model(y), "widen_broadcast")


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("kind", [Kind.MEAN, Kind.SUM, Kind.REDUCE_MAX])
def test_a_reduction_over_short_groups_is_split(kind, keep_dims):
    m = Sketch()
    y = m.reduce(kind, m.input((-1, 200, 8, 2)), (-1, 1), keep_dims=keep_dims)
    assert optimized(m.model(y), "split_reduction") == {kind: 2}


@FLOAT_OR_INT8
def test_single_elements_are_interleaved_by_a_transpose(options):
    m = Sketch()
    y = m.concat([image(m, (2, 40, 20, 1), options) for _ in range(3)], -1)
    assert optimized(m.model(y), "interleave_by_transpose", tolerance=0)["TRANSPOSE"] == 1


@pytest.mark.parametrize("resize", [Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR])
def test_a_pointwise_convolution_goes_before_a_resize_and_its_clamp_stays_behind(resize):
    m = Sketch()
    large = m.op(resize, m.input((-1, 8, 8, 32)), [30, 32], half_pixel_centers=True)
    ops = checked(m.model(m.conv(large, 16, 1, activation="RELU")), "hoist_conv_above_resize")
    assert [op.kind for op in ops] == [Kind.CONV_2D, resize, Kind.RELU]


def test_each_resized_part_of_a_concatenation_is_convolved_first():
    m = Sketch()
    parts = [m.op(Kind.RESIZE_BILINEAR, m.input((1, n, n, 64)), [16, 16]) for n in (4, 8)]
    y = m.conv(m.concat([*parts, m.input((1, 16, 16, 8))], 3), 32, 1, storage="half")
    ops = checked(m.model(y), "hoist_conv_above_resize")
    assert macs(ops) == 32 * (16 * 64 + 64 * 64 + 256 * 8)


def test_a_convolution_stays_behind_a_resize_that_shrinks():
    m = Sketch()
    y = m.conv(m.op(Kind.RESIZE_BILINEAR, m.input((1, 32, 32, 32)), [8, 8]), 32, 1)
    assert_refuses(m.model(y), "hoist_conv_above_resize")


@FLOAT_OR_INT8
def test_a_slice_of_channels_takes_only_their_filters(options):
    m = Sketch()
    y = m.conv(image(m, (-1, 10, 10, 16), options), 64, activation="RELU", **options)
    (conv,) = checked(m.model(m.slice_axis(y, 3, range(40, 8, -2))), "hoist_slice")
    assert conv.inputs[1].shape[0] == 16


def test_a_slice_passes_a_broadcast_and_a_layer():
    m = Sketch()
    x = m.dense(m.input((-1, 20, 32)), 48, keep_num_dims=True)
    y = m.mul(m.add(x, m.random(20, 1)), m.input((48,)))
    assert macs(checked(m.model(m.slice_axis(y, 1, range(3, 4))), "hoist_slice")) == 32 * 48


@pytest.mark.parametrize("channels", [range(1), range(4, 12), range(64)])
def test_a_slice_cuts_a_bias_that_is_stored_as_a_row(channels):
    m = Sketch()
    y = m.op(Kind.FULLY_CONNECTED, m.input((64, 32)), m.random(64, 32), m.random(1, 64))
    ops = checked(m.model(m.slice(y, [range(1), channels])), "hoist_slice")
    assert macs(ops) == 32 * len(channels)


def test_a_slice_stays_behind_a_tensor_that_another_reads():
    m = Sketch()
    x = m.dense(m.input((1, 20, 32)), 48, keep_num_dims=True)
    assert_refuses(m.model([m.slice_axis(x, 1, range(1)), m.op(Kind.ABS, x)]), "hoist_slice")


def test_a_stride_goes_before_the_layer_whose_results_it_skips():
    m = Sketch()
    x = m.conv(m.input((1, 15, 16, 64)), 64, 1, activation="RELU")
    y = m.conv(x, 64, 1, stride_h=2, stride_w=2, padding="SAME")
    assert macs(checked(m.model(y), "hoist_slice")) == 2 * 8 * 8 * 64 * 64


@pytest.mark.parametrize("keep_dims", [False, True])
def test_a_mean_goes_before_a_linear_layer(keep_dims):
    m = Sketch()
    y = m.reduce(Kind.MEAN, m.conv(m.input((-1, 7, 7, 32)), 64, 1), (1, 2), keep_dims=keep_dims)
    assert macs(checked(m.model(y), "hoist_mean")) == 32 * 64


@pytest.mark.parametrize(("activation", "axes"), [("RELU", (1, 2)), ("NONE", (1, 3))])
def test_a_mean_stays_behind_a_clamp_and_over_channels(activation, axes):
    m = Sketch()
    y = m.conv(m.input((1, 7, 7, 32)), 64, 1, activation=activation)
    assert_refuses(m.model(m.reduce(Kind.MEAN, y, axes)), "hoist_mean")


def ignoring(m, x, ignored, options):
    """A 1x1 convolution whose weights for these channels are zero."""
    _, weights, bias = m.conv(x, 16, 1, **options).producer.inputs
    m.staged.pop()
    stored = weights.constant.stored.copy()
    stored[..., ignored] = 0
    return m.op(Kind.CONV_2D, x, Constant(stored, weights.dtype, weights.quant), bias, **options)


@FLOAT_OR_INT8
def test_channels_that_no_reader_uses_go_from_a_gated_block(options):
    m = Sketch()
    x = m.conv(image(m, (-1, 12, 12, 16), options), 64, 1, activation="RELU", **options)
    x = m.depthwise(m.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), **options)
    summary = ignoring(m, m.reduce(Kind.MEAN, x, (1, 2), **options), slice(16, 64), options)
    gated = m.mul(x, m.conv(summary, 64, 1, **options), **options)
    ops = checked(m.model(ignoring(m, gated, slice(0, 48), options)), "remove_unread_channels")
    assert ops[0].output.shape[-1] == ops[-1].input.shape[-1] == 32


@pytest.mark.parametrize("other", [lambda m, x: x, lambda m, x: m.conv(m.op(Kind.SOFTMAX, x), 4)])
def test_channels_stay_if_anything_else_sees_them(other):
    m = Sketch()
    x = m.conv(m.input((1, 12, 12, 16)), 64, 1)
    model = m.model([ignoring(m, x, slice(0, 48), {}), other(m, x)])
    assert_refuses(model, "remove_unread_channels")


@pytest.mark.parametrize("read", [1, 8])
def test_channels_stay_if_a_condition_from_elsewhere_selects_among_them(read):
    m = Sketch()
    x = m.input((1, 12, 12, 64))
    y = m.op(Kind.SELECT_V2, m.op(Kind.GREATER, x, 0.0), m.conv(x, 64, padding="SAME"), 0.5)
    weights = m.random(64, 1, 1, 64) * (np.arange(64) >= 64 - read)
    assert_refuses(m.model(m.op(Kind.CONV_2D, y, weights, m.random(64))), "remove_unread_channels")


def test_like_terms_are_collected():
    m = Sketch()
    x, y = m.input((-1, 64, 64)), m.input((64,))
    z = m.add(m.sub(x, m.mul(m.add(x, y), -0.2)), x, activation="RELU")
    assert optimized(m.model(z), "collect_like_terms") == {"MUL": 2, "ADD": 1}


def test_terms_that_cancel_stay():
    m = Sketch()
    x, y = m.input((1, 64, 64)), m.input((1, 64, 64))
    assert_refuses(m.model(m.sub(m.add(x, y), x)), "collect_like_terms")


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: m.multi_op(Kind.UNPACK, x, num=2),
        lambda m, x: m.multi_op(Kind.SPLIT_V, x, [3, 5], 1, num_splits=2),
        lambda m, x: m.op(Kind.GATHER, x, 1),
        lambda m, x: m.op(Kind.FULLY_CONNECTED, x, m.input((32, 64)), None),
        lambda m, x: m.op(Kind.EXPAND_DIMS, x, 0),
        lambda m, x: m.op(Kind.POW, x, np.float32(3)),
    ],
)
def test_an_operator_that_xnnpack_lacks_is_spelled_out(build):
    m = Sketch()
    counts = optimized(m.model(build(m, m.input((2, 8, 64)))), "avoid_fallback")
    assert set(counts) <= {"SLICE", "RESHAPE", "MUL", "SQUARE", "BATCH_MATMUL"}
