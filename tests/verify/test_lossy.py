"""A lossy pass is measured, and excuses nothing else."""

import numpy as np
import pytest

from support.faults import CULPRIT, last_of, saved, scaled_by, swapped_filters, verify_edits
from tflopt.errors import ModelsDifferError
from tflopt.formats import load
from tflopt.ir import DType, Kind
from tflopt.pipeline import Options, optimize_file
from tflopt.recipes.sketch import Sketch, int8
from tflopt.rewrite import Effect


def simulated(folder):
    m = Sketch()
    x = m.input((8, 32))
    for _ in range(3):
        x = m.mul(m.dense(m.op(Kind.DEQUANTIZE, m.op(Kind.QUANTIZE, x, like=int8(0.03))), 32), 0.9)
    return saved(m.model(x), folder / "in")


def middle_layer(model):
    return [op for op in model.ops if op.kind is Kind.FULLY_CONNECTED][1]


def without_round_trip(op, b):
    return op.input.producer.input


LOSSY = "lossy", Effect.LOSSY, lambda model: middle_layer(model).input.producer, without_round_trip


@pytest.mark.parametrize("fault", [swapped_filters, scaled_by(1.001)])
def test_a_fault_in_the_same_region_is_caught(fault, tmp_path):
    with pytest.raises(ModelsDifferError, match=f"try --skip {CULPRIT}$"):
        verify_edits(
            simulated(tmp_path), tmp_path, LOSSY, (CULPRIT, Effect.ROUNDING, middle_layer, fault)
        )


def test_right_passes_in_the_same_region_are_verified(tmp_path):
    options = Options(2, ("remove_quantdequant",))
    result = optimize_file(simulated(tmp_path), tmp_path / "out", options)
    assert set(result.after.op_counts) == {"FULLY_CONNECTED"}
    assert (result.verdict.status, list(result.verdict.lossy)) == ("verified", [*options.passes])


def test_a_loss_that_only_another_pass_made_possible_leaves_that_pass_unchecked(tmp_path):
    m = Sketch()
    inner = m.op(Kind.QUANTIZE, m.input((8, 32)), like=int8(0.03))
    apart = m.transpose(m.transpose(inner, (1, 0)), (1, 0))
    source = saved(m.model(m.dense(m.op(Kind.DEQUANTIZE, apart), 4)), tmp_path / "in")
    options = Options(passes=("remove_redundant_transpose", "remove_quantdequant"))
    (region,) = optimize_file(source, tmp_path / "out", options).verdict.unchecked
    assert region.passes == ("remove_redundant_transpose",)


def test_finite_values_must_stay_finite(tmp_path):
    m = Sketch()
    stepped = m.op(Kind.FAKE_QUANT, m.input((256,)), min=0.0, max=6.0, num_bits=8)
    source = saved(m.model(m.op(Kind.SQRT, stepped)), tmp_path / "in")
    with pytest.raises(ModelsDifferError, match="'y0' is no longer finite"):
        optimize_file(source, tmp_path / "out", Options(passes=("remove_fakequant",)))


def test_integers_are_still_tried_widely_beside_a_lossy_pass(tmp_path):
    m = Sketch()
    clamped = m.binary(Kind.MINIMUM, m.input((256,), (DType.INT32, None)), 5)
    source = saved(m.model([clamped, m.op(Kind.TANH, m.input((8,)))]), tmp_path / "in")
    lossy = "lossy", Effect.LOSSY, last_of(Kind.TANH), lambda op, b: b.copy(op.input)
    wrong = CULPRIT, Effect.EXACT, last_of(Kind.MINIMUM), lambda op, b: b.clone(op, op.input, 3)
    with pytest.raises(ModelsDifferError, match=f"try --skip {CULPRIT}$"):
        verify_edits(source, tmp_path, lossy, wrong)


def test_negative_scales_are_overwritten_only_once(tmp_path):
    m = Sketch()
    scales = np.float32([1, -1, 2, 3])
    y = m.add(m.mul(m.op(Kind.NEG, m.input((1, 4, 4, 4))), scales), m.random(4), activation="RELU")
    options = Options(2, ("make_batchnorm_gamma_positive",))
    optimize_file(saved(m.model(y), tmp_path / "in"), tmp_path / "out", options)
    (mul,) = (op for op in load(tmp_path / "out").ops if op.kind is Kind.MUL)
    np.testing.assert_allclose(mul.inputs[1].constant.real.ravel(), [-1, -1e-10, -2, -3])
