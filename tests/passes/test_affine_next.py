import numpy as np
import pytest

from support import assert_refuses, optimized
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch, int8

NEXT, PREACTIVATION = "fuse_batchnorm_into_next", "fuse_preactivation_batchnorm"
LAYERS = {
    "valid": lambda m, x, **options: m.conv(x, 4, **options),
    "pointwise": lambda m, x, **options: m.conv(x, 4, size=1, padding="SAME", **options),
    "grouped": lambda m, x, **options: m.layer(Kind.CONV_2D, x, (6, 3, 3, 2), 0, **options),
    "depthwise": lambda m, x, **options: m.depthwise(x, depth_multiplier=2, **options),
    "square": lambda m, x, **options: m.dense(x, 4, **options),
    "flattening": lambda m, x, **options: m.layer(Kind.FULLY_CONNECTED, x, (3, 64), 0, **options),
    "reshaped": lambda m, x, **options: m.dense(m.op(Kind.RESHAPE, x, [-1, 64]), 3, **options),
    "transposed": lambda m, x, **options: m.dense(
        m.op(Kind.RESHAPE, m.transpose(x, (0, 3, 1, 2)), [-1, 64]), 3, **options
    ),
    "pooled": lambda m, x, **options: m.dense(
        m.reduce(Kind.MEAN, x, [1, 2], keep_dims=False), 3, **options
    ),
}
PADDING = {
    "same": lambda m, x: m.conv(x, 4, padding="SAME"),
    "pad": lambda m, x: m.conv(m.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), 4),
    "transpose_conv": lambda m, x: m.transpose_conv(x, 4),
}


def batch_norm(m, batch=1):
    return m.add(m.mul(m.input((batch, 4, 4, 4)), m.random(4)), m.random(4))


def arithmetic(counts):
    return counts["MUL"], counts["ADD"]


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(("storage", "tolerance"), [("float", 1e-5), ("half", 2e-3)])
def test_a_batch_norm_folds_into_a_layer_that_does_not_pad(layer, storage, tolerance):
    m = Sketch()
    y = LAYERS[layer](m, batch_norm(m, batch=-1), storage=storage, activation="RELU")
    assert arithmetic(optimized(m.model(y), NEXT, tolerance=tolerance)) == (0, 0)


@pytest.mark.parametrize("layer", PADDING)
def test_the_shift_stays_before_padding(layer):
    m = Sketch()
    assert arithmetic(optimized(m.model(PADDING[layer](m, batch_norm(m))), NEXT)) == (0, 1)


def test_every_reader_takes_the_map():
    m = Sketch()
    x = batch_norm(m)
    model = m.model([layer(m, x) for layer in LAYERS.values()])
    assert arithmetic(optimized(model, NEXT)) == (0, 0)


def test_one_unit_between_constants_of_one_element():
    m = Sketch()
    y = m.dense(m.mul(m.add(m.input((3, 1)), [0.5]), [3.0]), 1)
    for _ in range(2):
        y = m.mul(m.add(y, m.random(1)), m.random(1))
    assert optimized(m.model(y), level=2) == {"FULLY_CONNECTED": 1}


def test_a_hybrid_layer_takes_one_positive_factor():
    m = Sketch()
    y = m.dense(m.mul(m.input((2, 8)), 0.25), 4, storage="int8")
    assert optimized(m.model(y), NEXT) == {"FULLY_CONNECTED": 1}


def quantized_scale(m, like):
    factor = Constant(np.array([100], np.int8), DType.INT8, Quant(0.005))
    x = m.mul(m.input((1, 4, 4, 4), int8(0.02, 3)), factor, like=like)
    return m.conv(x, 4, padding="SAME", like=int8(0.02))


def test_a_quantized_scale_that_keeps_the_integers_goes():
    m = Sketch()
    assert optimized(m.model(quantized_scale(m, int8(0.01, 3))), NEXT, steps=1) == {"CONV_2D": 1}


REFUSED = {
    "residual": lambda m: m.add(x := batch_norm(m), m.conv(x, 4, size=1)),
    "inner_output": lambda m: [x := batch_norm(m), m.conv(x, 4)],
    "widening": lambda m: m.dense(m.mul(m.input((4, 4, 1)), m.random(8)), 3),
    "widened_scalar": lambda m: m.dense(m.reshape(m.add(m.input(()), m.random(2)), (1, 2)), 3),
    "along_width": lambda m: m.conv(m.mul(m.input((1, 4, 4, 4)), m.random(4, 1)), 4),
    "hybrid_per_channel": lambda m: m.dense(batch_norm(m), 4, storage="int8"),
    "hybrid_shift": lambda m: m.dense(m.add(m.input((2, 4)), 1.0), 4, storage="int8"),
    "huge_shift": lambda m: m.dense(m.sub(m.input((2, 4)), 1e5), 4),
    "as_weights": lambda m: m.op(
        Kind.FULLY_CONNECTED, m.input((2, 4)), m.mul(m.input((3, 4)), 2.0), None
    ),
    "quantized_rounding": lambda m: quantized_scale(m, int8(0.013, 3)),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case):
    m = Sketch()
    assert_refuses(m.model(REFUSED[case](m)), NEXT)


def preactivation(scales, activation="RELU"):
    m = Sketch()
    x = m.add(m.mul(m.input((1, 4, 4, 4)), scales), [0.5, -0.5, 1, 1], activation=activation)
    return m.model(m.conv(x, 4, padding="SAME"))


def test_preactivation_is_right_with_scales_near_zero():
    assert optimized(preactivation([1e-10, 1e-7, 1e-3, 2]), PREACTIVATION) == {
        "ADD": 1,
        "CONV_2D": 1,
    }


def test_a_level_keeps_the_shift_within_float16():
    assert_refuses(preactivation([1e-10, 1, 1, 2]), level=2)


@pytest.mark.parametrize(("scale", "activation"), [(-1.0, "RELU"), (0.0, "RELU"), (2.0, "RELU6")])
def test_preactivation_refusals(scale, activation):
    assert_refuses(preactivation([scale, 1, 1, 2], activation), PREACTIVATION)


@pytest.mark.parametrize(("level", "left"), [(2, 1), (3, 0)])
def test_large_weights_are_rewritten_for_a_small_scale_only_at_the_highest_level(level, left):
    m = Sketch()
    y = m.dense(m.mul(m.input((1, 1024)), m.random(1024)), 1024)
    assert optimized(m.model(y), level=level)["MUL"] == left
