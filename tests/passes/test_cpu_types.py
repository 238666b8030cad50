"""Quantized and hybrid operators that the cpu target runs in float."""

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten, run_model
from support.oracle import seeded_inputs
from tflopt.formats import dumps, loads
from tflopt.ir import Constant, DType, Format, Kind, Quant
from tflopt.recipes.sketch import Sketch, int8

PASS = "use_float_kernels"
SHAPE = (-1, 12, 12, 8)
INT8, INT16 = int8(0.04, -9), (DType.INT16, Quant(1e-4))


@pytest.mark.parametrize("like", [INT8, (DType.UINT8, Quant(0.04, 119))])
@pytest.mark.parametrize("kind", [Kind.HARD_SWISH, Kind.RELU, Kind.RELU6])
def test_a_unary_operator_that_falls_back(kind, like):
    m = Sketch()
    y = m.op(kind, m.input(SHAPE, like), like=(like[0], Quant(0.03, 20)))
    assert optimized(m.model(y), PASS, steps=1) == {"DEQUANTIZE": 1, kind: 1, "QUANTIZE": 1}


@pytest.mark.parametrize("kind", [Kind.SQUARED_DIFFERENCE, Kind.BATCH_MATMUL])
def test_a_binary_operator_that_falls_back(kind):
    m = Sketch()
    y = m.op(kind, m.input((2, 32, 32), INT8), m.input((2, 32, 32), int8(0.02)), like=int8(0.3))
    assert optimized(m.model(y), PASS, steps=1) == {"DEQUANTIZE": 2, kind: 1, "QUANTIZE": 1}


@pytest.mark.parametrize(
    "build",
    [
        lambda m, x: m.op(Kind.MAXIMUM, x, m.input((1, 12, 12, 128), INT8)),
        lambda m, x: m.add(x, x, like=x),
        lambda m, x: m.conv(x, 128, like=x),
        lambda m, x: m.op(Kind.AVERAGE_POOL_2D, x, filter_height=2, filter_width=2, like=int8(1)),
    ],
    ids=["fast built-in kernel", "taken by XNNPACK", "wide layer", "pool that does not rescale"],
)
def test_what_stays_quantized(build):
    m = Sketch()
    assert_refuses(m.model(build(m, m.input((1, 12, 12, 128), INT8))), PASS)


def test_a_first_layer_runs_in_float_with_its_padding_and_its_int8_weights():
    m = Sketch()
    x = m.pad(m.input((-1, 32, 32, 3), INT8), [(0, 0), (1, 1), (1, 1), (0, 0)])
    model = m.model(m.conv(x, 16, like=int8(0.03, -128), activation="RELU6"))
    optimized(model, PASS, steps=1)
    conv = loads(rewritten(model, PASS)).main.outputs[0].producer.input.producer
    assert conv.input.made_by(Kind.PAD).input.dtype is DType.FLOAT32
    assert conv.inputs[1].constant.dtype is DType.INT8


def test_uint8_weights_stay_because_xnnpack_does_not_decode_them_at_load():
    m = Sketch()
    like = (DType.UINT8, Quant(0.05, 128))
    weights = Constant(np.full((16, 3, 3, 3), 130, np.uint8), *like)
    bias = Constant(np.zeros(16, np.int32), DType.INT32, Quant(0.05 * 0.05))
    y = m.op(Kind.CONV_2D, m.input((1, 32, 32, 3), like), weights, bias, like=like)
    assert_refuses(m.model(y), PASS)


def test_a_hybrid_layer_gives_what_its_weights_mean():
    m = Sketch()
    y = m.depthwise(m.input((1, 12, 12, 8)), storage="int8")
    weights, bias = (tensor.constant.real for tensor in y.producer.inputs[1:])
    after = rewritten(m.model(y), PASS)
    (x,) = inputs = seeded_inputs(after)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    want = np.einsum("nhwcij,ijc->nhwc", windows, weights[0]) + bias
    np.testing.assert_allclose(run_model(after, inputs)[0], want, atol=1e-5)


def int16_block(m):
    x = m.input(SHAPE, INT16)
    narrow = (DType.INT16, Quant(4e-5))
    features = m.conv(x, 8, padding="SAME", like=narrow, quantized_bias_type="INT64")
    left = m.op(Kind.QUANTIZE, m.slice_axis(features, 3, range(4)), like=x)
    joined = m.concat([left, m.slice_axis(x, 3, range(4, 8))], 3)
    return features, m.add(m.op(Kind.ABS, joined, like=x), x, like=x, activation="RELU")


def test_an_int16_region_runs_in_float_and_still_saturates():
    m = Sketch()
    model = m.model(int16_block(m)[1])
    counts = optimized(model, PASS, steps=3)
    assert (counts["QUANTIZE"], counts["MAXIMUM"], counts["MINIMUM"]) == (1, 1, 1)


def test_an_inner_output_of_an_int16_region_stays():
    m = Sketch()
    assert optimized(m.model(int16_block(m)), PASS, steps=3)["QUANTIZE"] == 2


@pytest.mark.parametrize("kind", [Kind.LOGISTIC, Kind.TANH])
def test_an_int16_gate_whose_kernel_overflows_stays(kind):
    m = Sketch()
    y = m.op(kind, m.input(SHAPE, (DType.INT16, Quant(17))), like=(DType.INT16, Quant(2**-15)))
    assert_refuses(m.model(y), PASS)


def test_an_int16_region_of_copies_stays():
    m = Sketch()
    assert_refuses(m.model(m.slice_axis(m.input(SHAPE, INT16), 1, range(4))), PASS)


@pytest.mark.parametrize(("count", "level", "fires"), [(4, 2, True), (40, 2, False), (40, 3, True)])
def test_below_o3_a_small_file_has_no_room_for_many_stand_ins(count, level, fires):
    m = Sketch()
    x = m.input(SHAPE, INT8)
    for index in range(count):
        x = m.op(Kind.HARD_SWISH, x, like=int8(0.04, -index))
    before = dumps(m.model(x), Format.TFLITE)
    after = rewritten(before, level=level, target="cpu")
    assert ("QUANTIZE" in loads(after).op_counts()) == fires
    assert level == 3 or len(after) <= len(before) * 1.01 + 4096
    assert rewritten(after, level=level, target="cpu") == after


@pytest.mark.parametrize("kind", [Kind.LOGISTIC, Kind.TANH])
def test_an_int16_kernel_that_overflows_has_no_float_twin(kind):
    m = Sketch()
    y = m.op(kind, m.input(SHAPE, (DType.INT16, Quant(17))), like=(DType.INT16, Quant(2**-15)))
    assert_refuses(m.model(y), PASS)
