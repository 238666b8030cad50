import math

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten, run_model
from tflopt.formats import loads
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch, int8

SHAPE = (-1, 3, 5, 4)
WIDE = [np.linspace(-9, 9, 120, dtype=np.float32).reshape(2, 3, 5, 4)]


def erf(values):
    return np.vectorize(math.erf)(values)


def tanh_of_cubic(m, x, cubic=0.044715, number=float):
    inner = m.add(x, m.mul(m.op(Kind.POW, x, number(3)), number(cubic)))
    return m.op(Kind.TANH, m.mul(inner, number(0.7978846)))


def factored_tanh(m, x):
    inner = m.add(m.mul(m.op(Kind.SQUARE, x), 0.044715), 1)
    return m.op(Kind.TANH, m.mul(m.mul(x, 0.7978846), inner))


GROUPINGS = [
    lambda m, x, t: m.mul(m.mul(x, 0.5), m.add(t, 1)),
    lambda m, x, t: m.mul(m.add(m.mul(t, 0.5), 0.5), x),
    lambda m, x, t: m.op(Kind.DIV, m.add(m.mul(t, x), x), 2.0),
    lambda m, x, t: m.mul(m.mul(m.op(Kind.ADD, 1.0, t), x), 0.5),
]


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("tanh", [tanh_of_cubic, factored_tanh])
def test_tanh_gelu_in_any_grouping(tanh, grouping):
    m = Sketch()
    x = m.add(m.input(SHAPE), m.input(SHAPE))
    assert optimized(m.model(grouping(m, x, tanh(m, x))), "fuse_gelu") == {"ADD": 1, "GELU": 1}


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("code", ["Erf", "FlexErf"])
def test_exact_gelu_follows_its_formula(code, grouping):
    m = Sketch()
    x = m.input(SHAPE)
    (sigmoid,) = m.custom(code, m.op(Kind.DIV, x, 2**0.5))
    after = rewritten(m.model(grouping(m, x, sigmoid)), "fuse_gelu")
    assert loads(after).op_counts() == {"GELU": 1}
    wanted = WIDE[0] * (1 + erf(WIDE[0] / 2**0.5)) / 2
    np.testing.assert_allclose(run_model(after, WIDE)[0], wanted, atol=1e-5)


def test_gelu_with_half_constants():
    m = Sketch()
    x = m.input(SHAPE)
    y = GROUPINGS[0](m, x, tanh_of_cubic(m, x, number=m.half))
    assert optimized(m.model(y), "fuse_gelu", tolerance=1e-4) == {"GELU": 1}


def test_a_multiple_of_gelu_keeps_its_factor_and_clamp():
    m = Sketch()
    x = m.input(SHAPE)
    y = m.mul(x, m.add(tanh_of_cubic(m, x), 1), activation="RELU6")
    assert optimized(m.model(y), "fuse_gelu", inputs=WIDE) == {"GELU": 1, "MUL": 1}


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: GROUPINGS[0](m, x, tanh_of_cubic(m, x, cubic=0.045)),
        lambda m, x: GROUPINGS[0](m, m.input(SHAPE), tanh_of_cubic(m, x)),
        lambda m, x: m.mul(m.mul(x, 0.5, activation="RELU"), m.add(tanh_of_cubic(m, x), 1)),
        lambda m, x: m.mul(x, m.add(tanh_of_cubic(m, x), np.ones((2, 1, 1, 1, 1)))),
        lambda m, x: [GROUPINGS[0](m, x, t := tanh_of_cubic(m, x)), t],
    ],
    ids=["other constant", "other operand", "inner clamp", "broadcast", "inner output"],
)
def test_near_misses_of_gelu_stay(build):
    m = Sketch()
    assert_refuses(m.model(build(m, m.input(SHAPE))), "fuse_gelu")


def gelu_between_layers(m, bias_factor):
    x, first, bias, last = m.input((3, 4)), m.random(6, 4), m.random(6), m.random(2, 6)
    scaled = m.op(Kind.FULLY_CONNECTED, x, first * 0.5**0.5, bias * bias_factor)
    y = m.mul(m.op(Kind.FULLY_CONNECTED, x, first, bias), m.add(m.custom("Erf", scaled)[0], 1))
    return m.model(m.op(Kind.FULLY_CONNECTED, y, last, None)), first, bias, last


def test_gelu_between_layers_doubles_the_last():
    m = Sketch()
    model, first, bias, last = gelu_between_layers(m, 0.5**0.5)
    after, x = rewritten(model, "replace_with_fc_gelu_fc"), m.random(3, 4)
    assert loads(after).op_counts() == {"FULLY_CONNECTED": 2, "GELU": 1}
    hidden = x @ first.T + bias
    wanted = hidden * (1 + erf(hidden / 2**0.5)) @ last.T
    np.testing.assert_allclose(run_model(after, [x])[0], wanted, atol=1e-5)


def test_gelu_between_layers_needs_the_bias_scaled_too():
    assert_refuses(gelu_between_layers(Sketch(), 1)[0], "replace_with_fc_gelu_fc")


def relu(m, x):
    return m.op(Kind.RELU, x)


RECTIFIERS = [
    lambda m, x, a: m.add(relu(m, x), m.mul(m.mul(m.sub(x, m.op(Kind.ABS, x)), a), 0.5)),
    lambda m, x, a: m.sub(relu(m, x), m.mul(relu(m, m.op(Kind.NEG, x)), a)),
    lambda m, x, a: m.add(m.mul(m.op(Kind.MINIMUM, x, 0.0), a), m.op(Kind.MAXIMUM, 0.0, x)),
    lambda m, x, a: m.op(Kind.SELECT, m.op(Kind.GREATER, x, 0.0), x, m.mul(x, a)),
    lambda m, x, a: m.op(Kind.SELECT_V2, m.op(Kind.LESS, x, 0.0), m.mul(x, a), x),
    lambda m, x, a: m.op(Kind.MAXIMUM, m.mul(x, a), x),
]


@pytest.mark.parametrize("spelling", RECTIFIERS)
def test_one_slope_is_a_leaky_relu(spelling):
    m = Sketch()
    model = m.model(spelling(m, m.input(SHAPE), 0.2))
    assert optimized(model, level=2) == {"LEAKY_RELU": 1}


@pytest.mark.parametrize("spelling", RECTIFIERS)
@pytest.mark.parametrize("shape", [(4,), (1, 3, 1, 1), (3, 5, 4)])
def test_many_slopes_are_a_prelu(spelling, shape):
    m = Sketch()
    model = m.model(spelling(m, m.input(SHAPE), m.random(*shape)))
    assert optimized(model, "fuse_prelu") == {"PRELU": 1}


def test_slopes_of_zero_are_a_relu():
    m = Sketch()
    model = m.model(RECTIFIERS[0](m, m.input(SHAPE), np.zeros(4)))
    assert optimized(model, "fuse_leaky_relu") == {"RELU": 1}


def test_half_slopes_stay_half():
    m = Sketch()
    model = m.model(RECTIFIERS[3](m, m.input(SHAPE), m.half(m.random(4))))
    assert optimized(model, "fuse_prelu") == {"PRELU": 1, "DEQUANTIZE": 1}


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: RECTIFIERS[5](m, x, [0.1, 0.2, 1.5, 0.3]),
        lambda m, x: m.op(Kind.SELECT, m.op(Kind.GREATER, x, 0.01), x, m.mul(x, 0.2)),
        lambda m, x: m.add(m.op(Kind.RELU6, x), m.mul(m.op(Kind.MINIMUM, x, 0.0), 0.2)),
        lambda m, x: m.op(Kind.MAXIMUM, m.mul(x, 0.2, activation="RELU_N1_TO_1"), x),
        lambda m, x: [m.op(Kind.ABS, x), relu(m, x)],
    ],
    ids=["slope above 1", "other threshold", "upper bound", "inner clamp", "abs"],
)
def test_near_misses_of_a_rectifier_stay(build):
    m = Sketch()
    assert_refuses(m.model(build(m, m.input(SHAPE))), "fuse_prelu", "fuse_leaky_relu")


def quantized_rectifier(slopes, relu_scale=1 / 32):
    m = Sketch()
    x = m.input((1, 8, 8, 4), int8(1 / 16))
    doubled = m.sub(x, m.op(Kind.ABS, x, like=int8(1 / 32, -128)), like=int8(1 / 16, 127))
    below = m.mul(doubled, m.quantized(np.divide(slopes, 2)), like=int8(1 / 128, 127))
    above = m.op(Kind.RELU, x, like=int8(relu_scale, -128))
    return m.model(m.add(above, below, like=int8(1 / 25, -78)))


@pytest.mark.parametrize(
    ("slopes", "kind"), [(0.2, "LEAKY_RELU"), ([0.05, 0.1, 0.2, 0.15], "PRELU")]
)
def test_quantized_rectifier_is_within_a_step(slopes, kind):
    assert optimized(quantized_rectifier(slopes), level=2, steps=1) == {kind: 1}


def test_micro_keeps_the_integers_of_a_quantized_rectifier():
    assert "LEAKY_RELU" not in optimized(quantized_rectifier(0.2), level=2, target="micro")


def test_quantized_rectifier_with_a_narrow_inner_range_stays():
    assert_refuses(quantized_rectifier(0.2, relu_scale=1 / 64), "fuse_leaky_relu", "fuse_prelu")


def clip(m, x, low, high):
    return m.op(Kind.MAXIMUM, m.op(Kind.MINIMUM, x, high), low)


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: m.mul(m.mul(x, m.add(x, 3, activation="RELU6")), 1 / 6),
        lambda m, x: m.mul(m.op(Kind.DIV, m.op(Kind.RELU6, m.add(x, 3)), 6.0), x),
        lambda m, x: m.mul(x, clip(m, m.add(m.mul(x, 1 / 6), 0.5), 0.0, 1.0)),
        lambda m, x: m.mul(x, m.op(Kind.RELU_0_TO_1, m.add(m.mul(x, m.half(1 / 6)), 0.5))),
        lambda m, x: m.mul(m.mul(x, m.half(1 / 6)), m.add(clip(m, x, -3.0, 3.0), 3)),
    ],
)
def test_hard_swish_in_any_spelling(build):
    m = Sketch()
    model = m.model(build(m, m.input(SHAPE)))
    assert optimized(model, "fuse_hardswish", inputs=WIDE, tolerance=3e-4) == {"HARD_SWISH": 1}


def test_hard_sigmoid_with_a_slope_of_a_fifth_is_no_hard_swish():
    m = Sketch()
    x = m.input(SHAPE)
    assert_refuses(
        m.model(m.mul(x, clip(m, m.add(m.mul(x, 0.2), 0.5), 0.0, 1.0))), "fuse_hardswish"
    )


def test_quantized_hard_swish_is_fused_only_when_named():
    m = Sketch()
    x = m.input((1, 8, 8, 4), int8(1 / 16))
    gate = m.add(x, m.quantized(3), like=int8(6 / 255, -128), activation="RELU6")
    y = m.mul(m.mul(gate, m.quantized(1 / 6), like=int8(1 / 255, -128)), x, like=int8(1 / 30, -116))
    model = m.model(y)
    assert optimized(model, "fuse_hardswish", steps=1) == {"HARD_SWISH": 1}
    assert "HARD_SWISH" not in optimized(model, level=2, steps=1)


@pytest.mark.parametrize("host", [Sketch.conv, Sketch.dense, Sketch.transpose_conv, Sketch.add])
@pytest.mark.parametrize("clamp", [Kind.RELU, Kind.RELU6, Kind.RELU_N1_TO_1])
def test_a_clamp_moves_into_its_producer(host, clamp):
    m = Sketch()
    model = m.model(m.op(clamp, host(m, m.input((2, 3, 5, 4)), 3)))
    assert clamp not in optimized(model, "fuse_activation_function", inputs=WIDE)


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: m.op(Kind.TANH, m.conv(x, 3)),
        lambda m, x: relu(m, m.concat([x, x], 3)),
        lambda m, x: [relu(m, y := m.conv(x, 3)), y],
        lambda m, x: relu(m, m.conv(x, 3, activation="RELU_N1_TO_1")),
    ],
    ids=["tanh", "concatenation", "inner output", "no such activation"],
)
def test_activations_that_kernels_would_not_apply_stay(build):
    m = Sketch()
    assert_refuses(m.model(build(m, m.input(SHAPE))), "fuse_activation_function")


def test_a_quantized_clamp_hands_over_its_scale_unless_the_producer_clips():
    def model(scale):
        m = Sketch()
        y = m.conv(m.input(SHAPE, int8(1 / 32)), 3, like=int8(scale))
        return m.model(m.op(Kind.RELU, y, like=int8(1 / 32, -128)))

    assert optimized(model(1 / 16), "fuse_activation_function", steps=1) == {"CONV_2D": 1}
    assert_refuses(model(1 / 64), "fuse_activation_function")


@pytest.mark.parametrize(
    ("build", "counts"),
    [
        (lambda m, x: clip(m, x, 0.0, 6.0), {"RELU6": 1}),
        (lambda m, x: clip(m, x, -1.0, 1.0), {"RELU_N1_TO_1": 1}),
        (lambda m, x: m.op(Kind.MINIMUM, relu(m, x), m.half([6] * 4)), {"RELU6": 1}),
        (lambda m, x: relu(m, m.op(Kind.RELU6, x)), {"RELU6": 1}),
        (lambda m, x: m.op(Kind.MINIMUM, m.op(Kind.MINIMUM, x, 5.0), 2.0), {"MINIMUM": 1}),
        (lambda m, x: clip(m, m.add(x, 1), 0.0, 6.0), {"ADD": 1, "RELU6": 1}),
        (lambda m, x: clip(m, x, 0.0, 5.0), {"MINIMUM": 1, "MAXIMUM": 1}),
        (lambda m, x: clip(m, x, 6.0, 0.0), {"MINIMUM": 1, "MAXIMUM": 1}),
    ],
)
def test_clamps_in_a_row(build, counts):
    m = Sketch()
    model = m.model(build(m, m.input(SHAPE)))
    assert optimized(model, "merge_clamps", inputs=WIDE, tolerance=0) == counts


@pytest.mark.parametrize("exponent", [2, 3, 4, 0.5, -0.5, -1])
def test_small_powers_need_no_pow(exponent):
    m = Sketch()
    model = m.model(m.op(Kind.POW, m.op(Kind.EXP, m.input(SHAPE)), float(exponent)))
    assert "POW" not in optimized(model, "simplify_pow")


@pytest.mark.parametrize("numerator", [1.0, 0.5])
@pytest.mark.parametrize("epsilon", [0, 1e-6])
def test_a_root_that_may_be_zero_still_divides(numerator, epsilon):
    m = Sketch()
    root = m.op(Kind.SQRT, m.add(m.op(Kind.SQUARE, m.input((32,))), epsilon))
    model = m.model(m.op(Kind.DIV, numerator, root))
    counts = optimized(model, level=2, inputs=[np.arange(32, dtype=np.float32)])
    assert counts["RSQRT"] == (epsilon > 0)


def test_quantized_reciprocal_root():
    def int16(scale):
        return DType.INT16, Quant(scale)

    m = Sketch()
    root = m.op(Kind.SQRT, m.input((64,), int16(1)), like=int16(182 / 32767))
    one = Constant(np.array([32767], np.int16), *int16(1 / 32767))
    after = rewritten(m.model(m.op(Kind.DIV, one, root, like=int16(1 / 1024))), "fuse_rsqrt")
    assert loads(after).op_counts() == {"RSQRT": 1}
    x = np.arange(1000, 32000, 490, dtype=np.int16)
    np.testing.assert_allclose(run_model(after, [x])[0], 1024 / np.sqrt(x), atol=1)


@pytest.mark.parametrize(
    ("build", "counts"),
    [
        (lambda m, x: (x, m.mul(x, -1)), {"LOGISTIC": 1, "MUL": 1}),
        (lambda m, x: (1.0, m.op(Kind.NEG, x)), {"LOGISTIC": 1}),
        (lambda m, x: (1.0, x), {"LOGISTIC": 1, "NEG": 1}),
    ],
)
def test_division_by_one_plus_exp(build, counts):
    m = Sketch()
    numerator, exponent = build(m, m.input(SHAPE))
    y = m.op(Kind.DIV, numerator, m.add(m.op(Kind.EXP, exponent), 1))
    assert optimized(m.model(y), "fuse_logistic") == counts


@pytest.mark.parametrize(("axis", "keep_dims"), [(0, True), (1, False)])
def test_a_sum_that_does_not_line_up_with_the_rows_is_no_softmax(axis, keep_dims):
    m = Sketch()
    powers = m.op(Kind.EXP, m.input((4, 4)))
    total = m.reduce(Kind.SUM, powers, [axis], keep_dims=keep_dims)
    assert_refuses(m.model(m.op(Kind.DIV, powers, total)), "fuse_softmax")


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("hardswish", Kind.HARD_SWISH, {}),
        ("softmax", Kind.SOFTMAX, {}),
        ("log_softmax", Kind.LOG_SOFTMAX, {}),
        ("gelu", Kind.GELU, {"approximate": True}),
        ("leaky_relu", Kind.LEAKY_RELU, {"alpha": -0.3}),
        ("leaky_relu", Kind.LEAKY_RELU, {"alpha": 2.0}),
        ("prelu", Kind.PRELU, {}),
    ],
)
def test_decompositions_hold_in_a_level_and_fuse_again(name, kind, options):
    m = Sketch()
    slopes = [m.random(4)] if kind is Kind.PRELU else []
    model = m.model(m.op(kind, m.input(SHAPE), *slopes, **options))
    assert kind not in optimized(model, f"decompose_{name}", level=2, inputs=WIDE)
    assert optimized(rewritten(model, f"decompose_{name}"), f"fuse_{name}") == {kind: 1}


def test_exact_gelu_without_erf():
    m = Sketch()
    after = rewritten(m.model(m.op(Kind.GELU, m.input((-1,)))), "decompose_gelu")
    x = np.concatenate([np.linspace(-12, 12, 5000), [-1e6, 1e6]]).astype(np.float32)
    wanted = x * (1 + erf(x / 2**0.5)) / 2
    assert "GELU" not in loads(after).op_counts()
    np.testing.assert_allclose(run_model(after, [x])[0], wanted, rtol=1e-6, atol=4e-6)
