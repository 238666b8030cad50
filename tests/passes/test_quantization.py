from dataclasses import replace

import numpy as np
import pytest

from support import SHARED, assert_refuses, optimized, rewritten, run_model
from support.oracle import interface, seeded_inputs
from support.rewriting import as_bytes
from support.shared import needs_shared
from tflopt.formats import loads
from tflopt.ir import DType, Kind, Quant
from tflopt.recipes import Sketch, int8
from tflopt.rewrite.session import Settings

FLOAT = (DType.FLOAT32, None)


def uint8(scale, zero_point=128):
    return DType.UINT8, Quant(scale, zero_point)


def int16(scale):
    return DType.INT16, Quant(scale)


def convert(m, x, *types):
    for like in types:
        x = m.op(Kind.QUANTIZE if like[1] else Kind.DEQUANTIZE, x, like=like)
    return x


def chain(first, *types):
    m = Sketch()
    return m.model(convert(m, m.input((8, 64), first), *types))


@pytest.mark.parametrize(
    ("types", "left", "steps"),
    [
        ((int8(0.1), FLOAT, int8(0.1)), {"RESHAPE": 1}, 0),
        ((uint8(0.1), int8(0.1), uint8(0.1)), {"RESHAPE": 1}, 0),
        ((int8(0.1, 5), uint8(0.1, 133), FLOAT), {"DEQUANTIZE": 1}, 0),
        ((int8(0.1), FLOAT, int8(0.07, 9)), {"QUANTIZE": 1}, 1),
        ((int8(0.1), FLOAT, int16(0.01)), {"QUANTIZE": 1}, 1),
        ((FLOAT, int16(0.001), int8(0.02)), {"QUANTIZE": 1}, 1),
        ((uint8(0.1), int8(0.1), int8(0.03)), {"QUANTIZE": 1}, 1),
    ],
)
def test_a_harmless_detour_goes(types, left, steps):
    assert optimized(chain(*types), "remove_redundant_quantize", steps=steps) == left


@pytest.mark.parametrize(
    "types",
    [
        pytest.param((FLOAT, int8(0.01), int8(0.1)), id="it clamps"),
        pytest.param((FLOAT, int8(0.1), int16(0.0001)), id="it is coarser"),
        pytest.param((int8(0.1), int8(0.1, 100), int8(0.1)), id="it clamps on one side"),
        pytest.param((FLOAT, int8(0.1), FLOAT), id="it rounds a float"),
        pytest.param((int16(0.01), FLOAT, uint8(0.1)), id="no kernel"),
    ],
)
def test_a_detour_that_matters_stays(types):
    assert_refuses(chain(*types), "remove_redundant_quantize")


def test_a_split_requantize_stays_split_in_a_level():
    counts = optimized(chain(int8(0.1), int8(0.07)), "split_requantize", level=2, steps=1)
    assert counts == {"DEQUANTIZE": 1, "QUANTIZE": 1}


def test_a_round_trip_from_integers_keeps_its_dequantize():
    after = rewritten(chain(int16(0.01), int8(0.5), FLOAT), "remove_quantdequant")
    (x,) = seeded_inputs(after)
    np.testing.assert_allclose(run_model(after, [x])[0], x * 0.01, rtol=1e-6)


@pytest.mark.parametrize(
    ("activation", "inner", "outer", "fuses"),
    [
        ("NONE", int8(0.03), int8(0.02), True),
        ("RELU6", int8(6 / 255, -128), int8(0.1), True),
        ("NONE", int8(0.005), int8(0.02), False),
    ],
)
def test_a_requantize_is_fused_unless_the_inner_range_clamps(activation, inner, outer, fuses):
    m = Sketch()
    y = m.conv(m.input((1, 8, 8, 4), int8(0.05)), 4, like=inner, activation=activation)
    counts = optimized(m.model(convert(m, y, outer)), "fuse_requantize", steps=1)
    assert counts["QUANTIZE"] == (not fuses)


def test_a_requantize_beside_another_reader_stays():
    m = Sketch()
    y = m.dense(m.input((2, 8), int8(0.05)), 4, like=int8(0.03))
    assert_refuses(m.model([convert(m, y, int8(0.02)), y]), "fuse_requantize")


def _layer(kind, shape, axis, **options):
    def build(m, x):
        weights = replace(m.quantized(m.random(*shape) / 4, axis), dequantized=True)
        if kind is Kind.TRANSPOSE_CONV:
            return m.op(kind, [1, 6, 6, 3], weights, x, m.random(3))
        return m.op(kind, x, weights, m.random(shape[axis]), **options)

    return build


BETWEEN = {
    "conv": _layer(Kind.CONV_2D, (3, 3, 3, 4), 0, activation="RELU"),
    "depthwise": _layer(Kind.DEPTHWISE_CONV_2D, (1, 3, 3, 4), 3),
    "transpose_conv": _layer(Kind.TRANSPOSE_CONV, (3, 3, 3, 4), 0),
    "dense": _layer(Kind.FULLY_CONNECTED, (5, 4), 0),
    "add": lambda m, x: m.add(x, replace(m.quantized(m.random(4)), dequantized=True)),
    "mul": lambda m, x: m.mul(x, x),
    "mean": lambda m, x: m.reduce(Kind.MEAN, x, (1, 2)),
    "max": lambda m, x: m.reduce(Kind.REDUCE_MAX, x, (1,)),
    "pad": lambda m, x: m.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)]),
    "concat": lambda m, x: m.concat([x, x], 3),
    "transpose": lambda m, x: m.transpose(x, (0, 3, 1, 2)),
    "pool": lambda m, x: m.op(Kind.MAX_POOL_2D, x, filter_height=2, filter_width=2),
    "leaky_relu": lambda m, x: m.op(Kind.LEAKY_RELU, x, alpha=0.2),
    **{
        kind: lambda m, x, kind=kind: m.op(kind, x)
        for kind in (Kind.RELU6, Kind.HARD_SWISH, Kind.ABS)
    },
}


def _between(build, result=None):
    m = Sketch()
    y = build(m, convert(m, m.input((1, 4, 4, 4), int8(0.02, 11)), FLOAT))
    return m.model(convert(m, y, result or int8(0.04, -3)))


@pytest.mark.parametrize("name", BETWEEN)
def test_an_operator_between_conversions_runs_on_integers(name):
    assert optimized(_between(BETWEEN[name]), "use_quantized_kernels", steps=1)["DEQUANTIZE"] == 0


def test_logistic_runs_on_integers_only_at_its_fixed_scale():
    def logistic(m, x):
        return m.op(Kind.LOGISTIC, x)

    assert_refuses(_between(logistic), "use_quantized_kernels")
    model = _between(logistic, int8(1 / 256, -128))
    assert optimized(model, "use_quantized_kernels", steps=1) == {"LOGISTIC": 1}


def test_a_level_keeps_the_float_kernel_that_is_faster():
    counts = optimized(_between(BETWEEN[Kind.HARD_SWISH]), level=2)
    assert counts == {"DEQUANTIZE": 1, "HARD_SWISH": 1, "QUANTIZE": 1}


def _wrapped(outer_in, outer_out):
    m = Sketch()
    y = m.dense(convert(m, m.input((-1, 8), outer_in), int8(0.03, 3)), 4, like=int8(0.02, -7))
    return as_bytes(m.model(convert(m, y, outer_out)))


def _as_real(values, quantization):
    scale, zero_point = quantization
    return (values.astype(np.float32) - zero_point) * np.float32(scale) if scale else values


@pytest.mark.parametrize("outer", [(FLOAT, FLOAT), (uint8(0.03, 131), uint8(0.02, 121))])
@pytest.mark.parametrize(
    ("name", "dtype", "shift"),
    [
        ("strip_io_quantization", np.int8, 0),
        ("io_to_int8", np.int8, 0),
        ("io_to_uint8", np.uint8, 128),
    ],
)
def test_the_new_interface_carries_the_same_real_values(outer, name, dtype, shift):
    before = _wrapped(*outer)
    after = rewritten(before, name)
    ((given,), (returned,)), ((old_given,), (old_returned,)) = interface(after), interface(before)
    assert given == ("x0", dtype, [-1, 8], (np.float32(0.03), 3 + shift))
    assert returned == ("y0", dtype, [-1, 4], (np.float32(0.02), -7 + shift))
    assert loads(after).op_counts().total() == (3 if shift else 1)
    (x,) = seeded_inputs(after)
    old_x = (x.astype(int) + 128 - shift) if old_given[3][0] else _as_real(x, given[3])
    want = _as_real(run_model(before, [old_x.astype(old_given[1])])[0], old_returned[3])
    np.testing.assert_allclose(_as_real(run_model(after, [x])[0], returned[3]), want, rtol=1e-6)


def test_only_io_limits_the_change():
    after = rewritten(_wrapped(FLOAT, FLOAT), "io_to_int8", settings=Settings(only_io=("y0",)))
    assert [side[0][1] for side in interface(after)] == [np.float32, np.int8]


@needs_shared
@pytest.mark.parametrize("name", ["io_to_int8", "io_to_uint8"])
def test_a_signature_that_names_inner_tensors_is_not_taken_for_the_interface(name):
    after = rewritten((SHARED / "models/yunet_int8.tflite").read_bytes(), name)
    results = run_model(after, seeded_inputs(after))
    assert [result.dtype.name for result in results] == [name.removeprefix("io_to_")] * 3
    if name == "io_to_int8":
        model = loads(after)
        assert [tensor for _, tensor in model.signatures[0].inputs] == [*model.main.inputs]


def test_a_float_model_has_no_scale_to_offer():
    m = Sketch()
    assert_refuses(m.model(m.dense(m.input((2, 8)), 4)), "io_to_int8")
