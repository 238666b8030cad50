import numpy as np
import pytest

from support import assert_refuses, assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch, int8

CHAINS = "fuse_scales_and_shifts"
MERGED = {
    "scales": (lambda m, x: m.op(Kind.MUL, m.random(4), m.mul(x, 3.0)), {"MUL": 1}),
    "shifts": (lambda m, x: m.sub(m.add(x, m.random(4)), 2.0, activation="RELU"), {"ADD": 1}),
    "negation": (lambda m, x: m.add(m.op(Kind.NEG, x), 1.0), {"SUB": 1}),
    "division": (lambda m, x: m.op(Kind.DIV, x, m.random(4), activation="RELU"), {"MUL": 1}),
    "long": (lambda m, x: m.mul(m.add(m.mul(x, 2.0), m.random(4)), 3.0), {"MUL": 1, "ADD": 1}),
    "moved": (
        lambda m, x: m.mul(m.transpose(m.mul(x, m.random(4)), (0, 2, 1)), m.random(4)),
        {"MUL": 1, "TRANSPOSE": 1},
    ),
}
REFUSED = {
    "already_short": lambda m, x: m.mul(m.sub(x, 1.0), 2.0),
    "activation": lambda m, x: m.mul(m.mul(x, 2.0, activation="RELU"), -1.0),
    "inner_output": lambda m, x: [y := m.mul(x, 2.0), m.mul(y, 3.0)],
    "rounding_trick": lambda m, x: m.sub(m.add(x, 12582912.0), 12582912.0),
    "floor": lambda m, x: m.op(Kind.FLOOR, m.op(Kind.ABS, m.op(Kind.DIV, x, 41.0))),
    "overflow": lambda m, x: m.mul(m.mul(x, 1e30), 1e30),
}


@pytest.mark.parametrize("case", MERGED)
def test_runs_merge(case):
    m, (build, counts) = Sketch(), MERGED[case]
    assert optimized(m.model(build(m, m.input((-1, 4, 4)))), CHAINS) == counts


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case):
    m = Sketch()
    assert_refuses(m.model(REFUSED[case](m, m.input((2, 4)))), CHAINS)


def test_integer_division_stays():
    m = Sketch()
    y = m.mul(m.op(Kind.DIV, m.input((4,), (DType.INT32, None)), 2), 2)
    assert_refuses(m.model(y), CHAINS, "fuse_mul_with_div")


def test_a_divisor_gives_its_scale_to_the_dividend():
    m = Sketch()
    y = m.op(Kind.DIV, m.random(4), m.mul(m.input((2, 4)), m.random(4)), activation="RELU")
    assert optimized(m.model(y), "fuse_mul_with_div") == {"DIV": 1}


def test_expanding_a_column_repeats_each_element():
    m = Sketch()
    before = as_bytes(m.model(m.op(Kind.SUB, m.random(3, 1), m.input((2, 3, 4)))))
    after = rewritten(before, "expand_broadcast_const")
    assert_same_results(before, after, tolerance=0)
    assert [op.input.shape for op in loads(after).ops] == [(2, 3, 4)]


def test_the_lowest_quantized_constant_is_negated():
    m = Sketch()
    constant = Constant(np.array([-128, 127, 5], np.int8), DType.INT8, Quant(0.01, -20))
    y = m.sub(m.input((8, 3), int8(0.02)), constant, like=int8(0.03), activation="RELU")
    assert optimized(m.model(y), "replace_sub_with_add", steps=1) == {"ADD": 1}


def test_a_scale_along_the_width_is_no_depthwise_filter():
    m = Sketch()
    y = m.add(m.mul(m.input((1, 4, 4, 4)), m.random(4, 1)), m.random(4))
    assert_refuses(m.model(y), "replace_cw_mul_add_with_depthwise_conv")


def test_only_negative_scales_are_overwritten():
    def batch_norm(scales):
        m = Sketch()
        return as_bytes(m.model(m.add(m.mul(m.input((4, 2)), scales), 1.0, activation="RELU")))

    after = rewritten(batch_norm([-1.0, 2.0]), "make_batchnorm_gamma_positive")
    assert_same_results(batch_norm([0.0, 2.0]), after)


def test_a_sign_before_a_concatenation_joins_one_shared_table():
    m = Sketch()
    table = m.constant(m.random(256, 4))

    def turned():
        halves = m.op(Kind.NEG, m.input((2, 256, 2))), m.input((2, 256, 2))
        return m.mul(m.concat(halves, -1), table)

    assert optimized(m.model([turned(), turned()]), level=2) == {"CONCATENATION": 2, "MUL": 2}
