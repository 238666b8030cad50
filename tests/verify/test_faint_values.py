"""Noise at a network's inputs may be too faint, further in, to show a fault."""

import numpy as np
import pytest

from support.faults import CULPRIT, saved, scaled_by, verify_rule
from tflopt.errors import ModelsDifferError
from tflopt.ir import Kind
from tflopt.pipeline import Options, optimize_file
from tflopt.recipes.sketch import Sketch, int8


@pytest.mark.parametrize("shape", [(1, 16, 16, 8), (1, -1, -1, 8)])
def test_a_clamp_that_noise_does_not_reach(shape, tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.RELU6, m.conv(m.mul(m.input(shape), 0.01), 1, padding="SAME")))
    with pytest.raises(ModelsDifferError, match=f"'y0' differs.*{CULPRIT}"):
        verify_rule(model, tmp_path, Kind.RELU6, lambda op, b: b.op(Kind.RELU, op.input))


def test_wide_values_do_not_overflow_a_spelled_out_softmax(tmp_path):
    m = Sketch()
    logits = m.op(Kind.FULLY_CONNECTED, m.input((32, 32)), m.random(64, 32) / 50, None)
    powers = m.op(Kind.EXP, m.mul(logits, 8.0))
    model = m.model([m.op(Kind.DIV, powers, m.reduce(Kind.SUM, powers, [1])), logits])
    result = optimize_file(saved(model, tmp_path / "in"), tmp_path / "out", Options())
    assert (result.after.op_counts["SOFTMAX"], result.verdict.status) == (1, "verified")


def test_a_wrong_scale_on_values_of_a_few_steps(tmp_path):
    m = Sketch()
    faint = m.dense(m.input((16, 32), int8(0.001)), 32, like=int8(0.1))
    model = m.model(m.dense(faint, 32, like=int8(0.1)))
    assert not verify_rule(model, tmp_path, Kind.FULLY_CONNECTED, scaled_by(1.001)).unchecked
    with pytest.raises(ModelsDifferError, match=f"'y0' differs.*{CULPRIT}"):
        verify_rule(model, tmp_path, Kind.FULLY_CONNECTED, scaled_by(1.05))


def test_a_result_within_its_own_limit_is_no_pass(tmp_path):
    m = Sketch()
    model = m.model(m.dense(m.input((16, 32), int8(0.001)), 32, like=int8(0.5)))
    verdict = verify_rule(model, tmp_path, Kind.FULLY_CONNECTED, scaled_by(1.05))
    assert [region.passes for region in verdict.unchecked] == [(CULPRIT,)]


def test_agreeing_on_faint_values_does_not_settle_a_difference_on_strong_ones(tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.RELU_N1_TO_1, m.mul(m.input((256,)), 0.0)))
    verdict = verify_rule(model, tmp_path, Kind.RELU_N1_TO_1, lambda op, b: b.copy(op.input))
    assert "differs on values that it may never get" in verdict.unchecked[0].reason


@pytest.mark.parametrize("like", [None, int8(0.1)])
def test_made_up_values_stay_within_the_layers_activation(like, tmp_path):
    m = Sketch()
    x = m.input((16, 32), like) if like else m.input((16, 32))
    y = m.dense(x, 32, activation="RELU6", like=like)
    model = m.model(m.op(Kind.RELU6, y, like=y))
    verdict = verify_rule(model, tmp_path, Kind.RELU6, lambda op, b: b.copy(op.input))
    assert verdict.status == "verified"


@pytest.mark.parametrize("reads_both", [False, True])
def test_twin_layers_may_merge(reads_both, tmp_path):
    m = Sketch()
    x = m.input((16, 32))
    first = m.dense(x, 32)
    second = m.clone(first.producer, *first.producer.inputs)
    y = m.concat([first, second, x], 0) if reads_both else m.op(Kind.TANH, second)
    source = saved(m.model([first, y]), tmp_path / "in")
    result = optimize_file(source, tmp_path / "out", Options())
    assert (result.after.op_counts["FULLY_CONNECTED"], result.verdict.status) == (1, "verified")


def test_noise_fits_a_tensor_whose_stored_shape_is_stale(tmp_path):
    m = Sketch()
    fine = m.op(Kind.QUANTIZE, m.input((8, 32)), like=int8(0.025))
    coarse = m.op(Kind.QUANTIZE, m.op(Kind.DEQUANTIZE, fine), like=int8(0.03))
    model = m.model(m.op(Kind.DEQUANTIZE, coarse))
    for op in model.main.ops[:-1]:
        op.output.stored = {"shape": np.int32([8, 5])}

    def rounded_once(op, b):
        return b.clone(op, op.input.producer.input.producer.input)

    verdict = verify_rule(model, tmp_path, Kind.QUANTIZE, rounded_once)
    assert verdict.output_change
