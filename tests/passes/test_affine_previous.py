import itertools

import numpy as np
import pytest

from support import assert_refuses, assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch, int8

PASSES = [f"fuse_batchnorm_with_{name}" for name in ("conv", "dwconv", "tconv", "fullyconnected")]
LAYERS = {
    "CONV_2D": lambda m, x, **options: m.conv(x, 4, padding="SAME", **options),
    "DEPTHWISE_CONV_2D": lambda m, x, **options: m.depthwise(x, padding="SAME", **options),
    "TRANSPOSE_CONV": lambda m, x, **options: m.transpose_conv(x, 4, **options),
    "FULLY_CONNECTED": lambda m, x, **options: m.dense(x, 4, keep_num_dims=True, **options),
}
STEPS = {
    "mul": lambda m, x: m.op(Kind.MUL, m.random(4), x),
    "div": lambda m, x: m.op(Kind.DIV, x, m.random(1, 1, 1, 4)),
    "add": lambda m, x: m.add(x, m.random(1)),
    "sub": lambda m, x: m.sub(x, m.random(4)),
    "sub_from": lambda m, x: m.op(Kind.SUB, m.random(4), x),
    "neg": lambda m, x: m.op(Kind.NEG, x),
}


def conv(m, batch=1, **options):
    return m.conv(m.input((batch, 4, 4, 4)), 4, padding="SAME", **options)


def batch_norm(m, x, shape=(4,), **options):
    return m.add(m.mul(x, m.random(*shape)), m.random(*shape), **options)


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize(
    ("storage", "tolerance"), [("float", 1e-5), ("half", 2e-3), ("int8", 1e-5)]
)
def test_batch_norm_folds_and_keeps_its_activation(kind, storage, tolerance):
    m = Sketch()
    y = batch_norm(m, LAYERS[kind](m, m.input((1, 4, 4, 4)), storage=storage), activation="RELU6")
    decoders = {"DEQUANTIZE": 2} if storage == "half" else {}
    clamp = {"RELU6": 1} if kind == "TRANSPOSE_CONV" else {}
    assert optimized(m.model(y), *PASSES, tolerance=tolerance) == {kind: 1, **decoders, **clamp}


@pytest.mark.parametrize(("first", "second"), list(itertools.combinations(STEPS, 2)))
def test_steps_fold_in_any_order(first, second):
    m = Sketch()
    y = STEPS[first](m, STEPS[second](m, STEPS[first](m, conv(m, batch=-1))))
    assert optimized(m.model(y), *PASSES) == {"CONV_2D": 1}


def test_weight_only_quantization_is_not_rounded_again():
    m = Sketch()
    weights = m.op(Kind.DEQUANTIZE, m.quantized(m.random(3, 5), 0))
    y = batch_norm(m, m.op(Kind.FULLY_CONNECTED, m.input((2, 5)), weights, None), (3,))
    assert optimized(m.model(y), *PASSES) == {"FULLY_CONNECTED": 1, "DEQUANTIZE": 1}


def test_the_channels_are_followed_through_transposes_and_reshapes():
    m = Sketch()
    y = m.transpose(conv(m, batch=-1), (0, 3, 1, 2))
    y = batch_norm(m, m.op(Kind.RESHAPE, y, [-1, 2, 2, 16]), (2, 2, 1), activation="RELU")
    assert optimized(m.model(y), *PASSES) == {"CONV_2D": 1, "TRANSPOSE": 1, "RESHAPE": 1}


def test_a_constant_that_raises_the_rank_leaves_a_reshape():
    m = Sketch()
    y = m.add(m.dense(m.input((3, 5)), 2), m.random(1, 1, 2))
    assert optimized(m.model(y), *PASSES) == {"FULLY_CONNECTED": 1, "RESHAPE": 1}


CROSSED = {
    "RELU": lambda m, x: m.op(Kind.RELU, x),
    "PRELU": lambda m, x: m.op(Kind.PRELU, x, m.random(1, 1, 4)),
    "MAX_POOL_2D": lambda m, x: m.op(Kind.MAX_POOL_2D, x, filter_height=2, filter_width=2),
    "MEAN": lambda m, x: m.reduce(Kind.MEAN, x, [1, 2], keep_dims=False),
    "PAD": lambda m, x: m.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]),
}


@pytest.mark.parametrize("kind", CROSSED)
def test_a_positive_scale_crosses(kind):
    m = Sketch()
    y = m.mul(CROSSED[kind](m, conv(m)), np.abs(m.random(4)))
    assert optimized(m.model(y), *PASSES) == {"CONV_2D": 1, kind: 1}


@pytest.mark.parametrize("kind", ["RELU", "PRELU", "MAX_POOL_2D"])
def test_a_negative_scale_does_not_cross(kind):
    m = Sketch()
    assert_refuses(m.model(m.mul(CROSSED[kind](m, conv(m)), [1.0, 2, -1, 3])), *PASSES)


@pytest.mark.parametrize("kind", ["RELU", "PRELU", "PAD"])
def test_a_shift_does_not_cross(kind):
    m = Sketch()
    assert_refuses(m.model(m.add(CROSSED[kind](m, conv(m)), 1.0)), *PASSES)


def test_only_a_positive_scale_crosses_a_fused_relu():
    m = Sketch()
    y = m.add(m.mul(conv(m, activation="RELU"), 2.0), 1.0)
    assert optimized(m.model(y), *PASSES) == {"CONV_2D": 1, "ADD": 1}


REFUSED = {
    "fused_relu6": lambda m: m.mul(conv(m, activation="RELU6"), 2.0),
    "along_width": lambda m: m.mul(conv(m), m.random(4, 1)),
    "inner_output": lambda m: [(x := conv(m)), m.mul(x, 2.0)],
    "second_reader": lambda m: m.add(x := m.reshape(conv(m), (16, 4)), m.mul(x, 2.0)),
    "widening": lambda m: m.mul(m.dense(m.input((2, 3)), 1), m.random(4)),
    "constant_over_x": lambda m: m.op(Kind.DIV, m.random(4), conv(m)),
    "division_by_zero": lambda m: m.op(Kind.DIV, conv(m), [1.0, 0, 1, 1]),
    "half_overflow": lambda m: m.mul(conv(m, storage="half"), 1e7),
    "half_underflow": lambda m: m.mul(conv(m, storage="half"), 1e-6),
    "computed_bias": lambda m: m.add(
        m.op(Kind.FULLY_CONNECTED, m.input((2, 3)), m.random(4, 3), m.input((4,))), 1.0
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case):
    m = Sketch()
    assert_refuses(m.model(REFUSED[case](m)), *PASSES)


def test_shared_weights_change_for_one_layer_only():
    m = Sketch()
    x, weights = m.input((2, 4)), m.constant(m.random(4, 4))
    first, second = (m.op(Kind.FULLY_CONNECTED, x, weights, None) for _ in range(2))
    assert optimized(m.model([m.mul(first, m.random(4)), second]), *PASSES) == {
        "FULLY_CONNECTED": 2
    }


def quantized_norm(kind, dtype, inner_range):
    m, unit = Sketch(), 1 / dtype.limits[1]

    def ranged(limit):
        return dtype, Quant(limit * unit)

    def constant(values):
        return Constant(ranged(2)[1].quantize(np.array(values), dtype), *ranged(2))

    y = LAYERS[kind](m, m.input((1, 4, 4, 4), ranged(1)), like=ranged(inner_range))
    y = m.mul(y, constant([1, -1.2, 1.1, -1]), like=ranged(2.2))
    return m.model(m.add(y, constant([0.1, 0, -0.2, 0.1]), like=ranged(1.8), activation="RELU"))


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize("dtype", [DType.INT8, DType.INT16])
def test_quantized_layers_take_the_last_scale(kind, dtype):
    assert optimized(quantized_norm(kind, dtype, inner_range=2), *PASSES, steps=2) == {kind: 1}


def test_a_quantized_range_that_clamps_stays():
    assert_refuses(quantized_norm("CONV_2D", DType.INT8, inner_range=0.5), *PASSES)


def test_a_coarse_inner_tensor_stays():
    m = Sketch()
    y = m.dense(m.input((2, 4), int8(0.01)), 4, like=int8(1.0))
    assert_refuses(m.model(m.add(y, m.quantized([0.1]), like=int8(0.01))), *PASSES)


def test_a_clamping_range_goes_when_that_is_asked_for():
    before = as_bytes(quantized_norm("CONV_2D", DType.INT8, inner_range=0.5))
    unclamped = as_bytes(quantized_norm("CONV_2D", DType.INT8, inner_range=2))
    assert_same_results(unclamped, rewritten(before, "fuse_quantized_batchnorm"), steps=2)


def test_a_scale_per_channel_crosses_a_slice_of_other_axes():
    m = Sketch()
    y = batch_norm(m, m.slice_axis(conv(m), 2, range(0, 4, 2)))
    assert optimized(m.model(y), *PASSES) == {"CONV_2D": 1, "STRIDED_SLICE": 1}


def test_a_scale_per_channel_does_not_cross_their_reversal():
    m = Sketch()
    y = m.op(Kind.STRIDED_SLICE, m.dense(m.input((4, 4)), 4), [3, 3], [0, 0], [-1, -1], end_mask=3)
    assert_refuses(m.model(m.mul(y, m.random(4))), *PASSES)


def test_only_a_shift_crosses_a_sum():
    m = Sketch()
    y = m.add(m.input((2, 4)), m.dense(m.input((2, 3)), 4))
    y = m.mul(m.add(y, m.random(4)), 2.0)
    assert optimized(m.model(y), *PASSES) == {"FULLY_CONNECTED": 1, "ADD": 1, "MUL": 1}


def test_a_shift_of_the_other_term_goes_into_the_bias():
    m = Sketch()
    y = m.add(
        m.dense(m.input((2, 3)), 4), m.add(m.input((1, 2, 4)), m.random(4)), activation="RELU"
    )
    assert optimized(m.model(y), "fuse_scales_and_shifts") == {"FULLY_CONNECTED": 1, "ADD": 1}


CUTS = {
    "SPLIT": lambda m, x: m.multi_op(Kind.SPLIT, -1, x, num_splits=3),
    "UNPACK": lambda m, x: m.multi_op(
        Kind.UNPACK, m.op(Kind.RESHAPE, x, [-1, 3, 2]), axis=1, num=3
    ),
    "SLICES": lambda m, x: [
        m.slice_axis(x, 1, r) for r in (range(4, 6), range(0, 4, 2), range(1, 4, 2))
    ],
}


@pytest.mark.parametrize("cut", CUTS)
def test_each_part_of_a_layer_takes_its_own_map(cut):
    m = Sketch()
    first, second, third = CUTS[cut](m, m.dense(m.input((-1, 3)), 6))
    counts = optimized(m.model([batch_norm(m, first, (2,)), second, m.mul(third, 2.0)]), *PASSES)
    assert counts["MUL"] == counts["ADD"] == 0


def test_overlapping_parts_stay():
    m = Sketch()
    x = m.dense(m.input((2, 3)), 6)
    parts = [m.mul(m.slice_axis(x, 1, range(4)), 2.0), m.slice_axis(x, 1, range(3, 6))]
    assert_refuses(m.model(parts), *PASSES)


def test_the_steps_of_an_unrolled_cell_go_on_sharing_their_bias():
    m = Sketch()
    x, weights, bias = (
        m.input((2, 128)),
        m.constant(m.random(128, 128) / 8),
        m.constant(m.random(128)),
    )
    for _ in range(3):
        x = m.op(Kind.TANH, m.add(m.op(Kind.FULLY_CONNECTED, x, weights, None), bias))
    assert optimized(m.model(x), level=2) == {"FULLY_CONNECTED": 3, "TANH": 3}


def test_a_scaled_quantized_layer_gains_no_bias_of_zeros():
    m = Sketch()
    operands = m.input((2, 4), int8(0.01)), m.quantized(m.random(256, 4)), None
    y = m.op(Kind.FULLY_CONNECTED, *operands, like=int8(0.02))
    model = m.model(m.mul(y, m.quantized([0.5]), like=int8(0.01)))
    assert optimized(model, level=2, steps=1) == {"FULLY_CONNECTED": 1}
