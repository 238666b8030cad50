"""Each kind of region lets rounding through, and stops a small fault."""

import numpy as np
import pytest

from support.faults import saved, scaled_by, verify_rule
from tflopt.errors import ModelsDifferError
from tflopt.ir import DType, Kind, Quant
from tflopt.pipeline import Options, optimize_file
from tflopt.recipes.sketch import Sketch, int8
from tflopt.rewrite import Effect


def one_layer(storage="float"):
    m = Sketch()
    return m.model(m.conv(m.input((1, 12, 12, 16)), 16, storage=storage))


@pytest.mark.parametrize(
    ("effect", "storage", "passes", "fails"),
    [
        (Effect.EXACT, "float", 1 + 2e-7, 1 + 5e-5),
        (Effect.ROUNDING, "float", 1 + 2e-5, 1.001),
        (Effect.ROUNDING, "half", 1.001, 1.01),
        (Effect.ROUNDING, "int8", 1 + 2e-5, 1.05),
    ],
)
def test_the_limit_follows_the_effect_and_the_types(effect, storage, passes, fails, tmp_path):
    verdict = verify_rule(one_layer(storage), tmp_path, Kind.CONV_2D, scaled_by(passes), effect)
    assert (verdict.regions, verdict.unchecked) == (1, [])
    with pytest.raises(ModelsDifferError, match="tensor 'y0' differs"):
        verify_rule(one_layer(storage), tmp_path, Kind.CONV_2D, scaled_by(fails), effect)


def test_moved_values_must_not_change_at_all(tmp_path):
    def nudged(op, b):
        return b.op(Kind.PADV2, op.input, op.inputs[1], np.float32(1e-9))

    m = Sketch()
    model = m.model(m.pad(m.input((4, 4)), [(1, 1), (1, 1)]))
    with pytest.raises(ModelsDifferError):
        verify_rule(model, tmp_path, Kind.PAD, nudged, Effect.EXACT)


def in_float(factor):
    """A quantized chain x * c * d with one rounding."""

    def build(op, b):
        inner = op.input.producer
        product = inner.inputs[1].constant.real * op.inputs[1].constant.real * np.float32(factor)
        return b.op(
            Kind.QUANTIZE, b.mul(b.op(Kind.DEQUANTIZE, inner.input), product), like=op.output
        )

    return build


@pytest.mark.parametrize(("dtype", "step"), [(DType.INT8, 1 / 64), (DType.INT16, 1 / 16384)])
def test_several_roundings_may_become_one(dtype, step, tmp_path):
    def chain():
        m = Sketch()
        like, coarse = (dtype, Quant(step)), (dtype, Quant(6 * step))
        factors = m.quantized(m.random(32))
        factors = type(factors)(factors.stored.astype(dtype.numpy), dtype, factors.quant)
        x = m.mul(m.input((16, 32), like), factors, like=coarse)
        return m.model(m.mul(x, factors, like=like))

    assert verify_rule(chain(), tmp_path, Kind.MUL, in_float(1)).regions == 1
    with pytest.raises(ModelsDifferError):
        verify_rule(chain(), tmp_path, Kind.MUL, in_float(1.1))


def test_a_hybrid_layer_may_run_in_float(tmp_path):
    def dequantized(factor):
        return lambda op, b: b.clone(
            op, op.input, op.inputs[1].constant.real * factor, op.inputs[2]
        )

    assert verify_rule(one_layer("int8"), tmp_path, Kind.CONV_2D, dequantized(1)).regions == 1
    with pytest.raises(ModelsDifferError):
        verify_rule(one_layer("int8"), tmp_path, Kind.CONV_2D, dequantized(1.05))


def test_cancellation_is_no_fault(tmp_path):
    m = Sketch()
    x = m.input((8, 64))
    model = m.model(m.sub(m.add(x, 3e3), 3e3))
    verdict = verify_rule(model, tmp_path, Kind.SUB, lambda op, b: b.copy(op.input.producer.input))
    assert (verdict.regions, verdict.unchecked) == (1, [])


def test_a_result_that_is_all_rounding_is_not_checked(tmp_path):
    m = Sketch()
    x = m.input((8, 64))
    model = m.model(m.sub(m.add(x, 2e9), 2e9))
    verdict = verify_rule(model, tmp_path, Kind.SUB, lambda op, b: b.copy(op.input.producer.input))
    assert "swamped by rounding" in verdict.unchecked[0].reason


@pytest.mark.parametrize(("masked", "value"), [(20, -1e9), (60, -1e9), (60, -1e4), (32, -3e38)])
def test_huge_values_do_not_hide_the_others(masked, value, tmp_path):
    mask = np.where(np.arange(64) < masked, value, 0).astype(np.float32)
    m = Sketch()
    model = m.model(m.add(m.input((8, 64)), mask))
    with pytest.raises(ModelsDifferError):
        verify_rule(model, tmp_path, Kind.ADD, lambda op, b: b.add(b.mul(op.input, 1.05), mask))


def test_a_deep_quantized_network_may_amplify_one_step(tmp_path):
    m = Sketch()
    x = m.op(Kind.TANH, m.input((1, 16, 16, 8), int8(0.02)), like=int8(1 / 128))
    for _ in range(4):
        x = m.mul(m.conv(x, 8, like=int8(1 / 64)), m.quantized([3.0]), like=int8(1 / 64))

    def one_step_off(op, b):
        y = b.op(Kind.TANH, b.op(Kind.DEQUANTIZE, op.input))
        return b.op(Kind.QUANTIZE, b.mul(y, 1.006), like=op.output)

    verdict = verify_rule(m.model(x), tmp_path, Kind.TANH, one_step_off)
    assert verdict.status == "verified"
    assert verdict.output_change.share > 0.02


@pytest.mark.parametrize("outer", [Quant(0.02, 40), Quant(0.2, 128)])
def test_a_stripped_conversion_no_longer_clamps_or_rounds(outer, tmp_path):
    m = Sketch()
    y = m.dense(m.input((16, 32), int8(0.03)), 32, like=int8(0.02))
    source = saved(m.model(m.op(Kind.QUANTIZE, y, like=(DType.UINT8, outer))), tmp_path / "in")
    verdict = optimize_file(source, tmp_path / "out", Options(passes=("io_to_int8",))).verdict
    assert (verdict.status, verdict.outputs) == ("verified", 1)


def test_a_hybrid_layer_that_stays_one_gets_no_allowance_for_its_input(tmp_path):
    m = Sketch()
    model = m.model(m.dense(m.input((1, 128)), 128, storage="int8"))
    with pytest.raises(ModelsDifferError, match="differs on the built-in kernels"):
        verify_rule(model, tmp_path, Kind.FULLY_CONNECTED, scaled_by(1.002))


def test_each_layer_that_loses_channels_is_a_region(tmp_path):
    m = Sketch()
    wide = m.depthwise(m.conv(m.input((1, 32, 32, 8)), 64, 1, activation="RELU"))
    weights = m.random(8, 1, 1, 64) * (np.arange(64) % 4 == 1)
    y = m.op(Kind.CONV_2D, wide, weights.astype(np.float32), m.random(8))
    source = saved(m.model(y), tmp_path / "in")
    options = Options(passes=("remove_unread_channels",))
    verdict = optimize_file(source, tmp_path / "out", options).verdict
    assert (verdict.status, verdict.regions) == ("verified", 3)


@pytest.mark.parametrize("copies", [1, 64])
def test_a_single_value_may_be_one_step_off(copies, tmp_path):
    m = Sketch()
    x = m.op(Kind.TILE, m.input((1,), int8(0.02)), [copies])
    model = m.model(m.op(Kind.QUANTIZE, x, like=int8(0.02, 3)))

    def rounded_up(op, b):
        return b.clone(op, b.add(b.op(Kind.DEQUANTIZE, op.input), 0.02))

    assert verify_rule(model, tmp_path, Kind.QUANTIZE, rounded_up).output_change


def test_a_hybrid_layer_rounds_a_constant_input_too(tmp_path):
    m = Sketch()
    model = m.model(m.add(m.input((2, 3)), m.dense(m.constant(m.random(2, 4)), 3, storage="int8")))
    options = Options(passes=("use_float_kernels", "fold_constants"))
    result = optimize_file(saved(model, tmp_path / "in"), tmp_path / "out", options)
    assert (result.after.op_counts, result.verdict.status) == ({"ADD": 1}, "verified")


def test_rounding_before_a_loop_that_hands_its_state_on(tmp_path):
    m = Sketch()
    y = m.dense(m.input((18, 6)), 4, storage="int8")
    model = m.model(
        m.loop(2, lambda m, i, a, fixed: [m.op(Kind.MAXIMUM, m.add(a, a), fixed), fixed], y, y)
    )
    options = Options(passes=("simplify_loop_state", "legalize"), target="micro")
    verdict = optimize_file(saved(model, tmp_path / "in"), tmp_path / "out", options).verdict
    assert (verdict.status, verdict.outputs) == ("verified", 2)
