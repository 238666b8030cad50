"""Forms that a device aborts on or computes wrongly, and their nearest harmless relatives."""

from dataclasses import replace

import numpy as np
import pytest

from fuzz.devices import Trial
from support import assert_same_results, rewritten
from support.judges import needs_gpu, needs_micro
from support.probes import IMAGE, probe
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import DType, Kind, Quant
from tflopt.ops.inference import infer_shapes
from tflopt.targets import TARGETS, Limits

K = Kind
BORDER = [(0, 0), (1, 1), (1, 1), (0, 0)]
MORE_CHANNELS = [(0, 0)] * 3 + [(0, 4)]
RGB = (1, 4, 6, 3)


def pool(m, kind, x):
    return m.op(kind, x, filter_height=2, filter_width=2, padding="VALID")


def negative(m, *shape):
    return m.op(K.NEG, m.op(K.ABS, m.x(*shape)))


def arg_max(m, x):
    return m.one(K.ARG_MAX, x, -1, output_type="INT32")


def halves(m):
    return m.multi_op(K.SPLIT, 3, m.x(1, 4, 6, 8), num_splits=2)


def decoded(m, *shape):
    return replace(m.quantized(m.random(*shape)), dequantized=True)


def shown(first, second):
    """The first operator's result is an output too."""
    return lambda m: [(y := first(m)), second(m, y)]


def conv(m):
    return m.conv(m.x(), 4, padding="SAME")


def valid_conv(m, x):
    return m.conv(x, 4, padding="VALID")


def short_lstm(m):
    weights = [m.c(4, size) for size in (3, 4) for _ in range(4)]
    state = [m.input((1, 4)) for _ in range(2)]
    for tensor in state:
        m.inputs.remove(tensor)
        tensor.is_variable = True
    operands = [*weights, *[None] * 3, *(m.c(4) for _ in range(4)), None, None, *state]
    options = {"activation": "TANH", "shape": (1, 2, 4)}
    return m.op(K.UNIDIRECTIONAL_SEQUENCE_LSTM, m.x(1, 2, 3), *operands, **options)


# A name that starts with a type is built in that type.
GPU_FAULTS = {
    "hybrid_pointwise": lambda m: m.conv(m.x(), 4, 1, storage="int8", stride_w=2),
    "int8 strided_pointwise": lambda m: m.weighted(K.CONV_2D, m.x(), (4, 1, 1, 4), stride_h=2),
    "int8 grouped_pointwise": lambda m: m.weighted(K.CONV_2D, m.x(1, 4, 4, 8), (8, 1, 1, 4)),
    "computed_groups": lambda m: m.one(K.CONV_2D, m.x(), m.x(6, 3, 3, 2), m.c(6)),
    "pointwise_multiplier": lambda m: m.depthwise(m.x(), 1, depth_multiplier=2),
    "decoded_multiplier": lambda m: m.one(
        K.DEPTHWISE_CONV_2D, m.x(), decoded(m, 1, 3, 3, 8), m.c(8), depth_multiplier=2
    ),
    "computed_weights": lambda m: m.one(K.FULLY_CONNECTED, m.x(3, 4), m.x(5, 4), m.c(5)),
    "odd_deconvolution": lambda m: m.transpose_conv(m.x(1, 3, 4, 4), 4, 3, 2, padding="SAME"),
    "sparse_deconvolution": lambda m: m.transpose_conv(m.x(1, 1, 2, 4), 4, 3, 4, padding="SAME"),
    "odd_arg_max": lambda m: arg_max(m, negative(m, 8, 5)),
    "int8 odd_arg_max": lambda m: arg_max(m, m.x(100, 3)),
    "single_base": lambda m: m.one(K.POW, 2.0, m.x()),
    "whole_exponent": lambda m: m.one(K.POW, m.x(), 4.0),
    "high_exponents": lambda m: m.one(K.POW, m.x(), np.float32([1, 2, 17, 18])),
    "computed_exponent": lambda m: m.one(K.POW, m.x(), m.op(K.CEIL, m.op(K.ABS, m.x()))),
    "computed_deconvolution_bias": lambda m: m.one(
        K.TRANSPOSE_CONV, IMAGE, m.c(4, 3, 3, 4), m.x(), m.x(4), padding="SAME"
    ),
    "int32 clamped_sum": lambda m: m.one(K.ADD, m.x(), m.x(), activation="RELU6"),
    "int32 constant_first": lambda m: m.one(K.SUB, m.c(*IMAGE), m.x()),
    "int32 constant_compared": lambda m: m.one(K.LESS, m.c(*IMAGE), m.x()),
    "int32 constant_of_rank_2": lambda m: m.one(K.ADD, m.x(), m.c(6, 4)),
    "bool single_truth": lambda m: m.one(K.LOGICAL_AND, m.x(), np.array(True)),
    "bool vector_of_truths": lambda m: m.one(K.LOGICAL_OR, m.x(), np.arange(4) % 2 == 0),
    "dynamic_slice": lambda m: m.slice_axis(m.x(-1, 4), 1, range(1, 3)),
    "packed_twice": lambda m: m.op(K.PACK, *[m.x(2, 6)] * 2, axis=1, values_count=2),
    "chosen_twice": lambda m: m.op(K.SELECT_V2, m.of_type("bool", *IMAGE), *[m.x()] * 2),
    "matrix_squared": lambda m: m.op(K.BATCH_MATMUL, *[m.x(1, 2, 4, 4)] * 2),
    "halves_swapped": lambda m: m.concat(halves(m)[::-1], 3),
    "halves_stacked": lambda m: m.concat(halves(m), 1),
    "shown_then_scaled": shown(conv, lambda m, y: m.mul(y, m.c(4))),
    "shown_then_shifted": shown(conv, lambda m, y: m.add(y, 1)),
    "shown_scale": shown(lambda m: m.mul(m.x(), m.c(4)), valid_conv),
    "shown_shift": shown(lambda m: m.add(m.x(), m.c(4)), valid_conv),
    "shown_between": shown(lambda m: m.mul(conv(m), m.c(4)), lambda m, y: m.add(y, m.c(4))),
    "shown_before_shift": shown(
        lambda m: m.mul(m.x(), 2), lambda m, y: valid_conv(m, m.add(y, m.c(4)))
    ),
    "shown_padding": shown(lambda m: m.pad(m.x(), BORDER), valid_conv),
    "shown_sum": shown(lambda m: m.add(m.x(), m.x()), lambda m, y: m.reduce(K.MEAN, y, [3])),
    "largest_sum": lambda m: m.reduce(K.REDUCE_MAX, m.add(m.x(), m.x()), [1]),
    "decoded_slope": lambda m: m.one(K.PRELU, m.x(), decoded(m, 1, 1, 4)),
    "padded_average": lambda m: pool(m, K.AVERAGE_POOL_2D, m.pad(m.x(), BORDER)),
    "padded_maximum": lambda m: pool(m, K.MAX_POOL_2D, m.pad(negative(m), BORDER)),
    "filled_border": lambda m: valid_conv(m, m.op(K.PADV2, m.x(), BORDER, -3.0)),
    "padded_then_broadcast": lambda m: m.add(m.pad(m.x(), MORE_CHANNELS), m.x(1, 1, 1, 8)),
    "divided_spares": lambda m: m.conv(m.op(K.DIV, m.x(*RGB), m.x(*RGB)), 4),
    "logarithm_of_spares": lambda m: m.reduce(
        K.SUM, pool(m, K.AVERAGE_POOL_2D, m.op(K.LOG, m.op(K.ABS, m.x(*RGB)))), [3]
    ),
}
GPU_HARMLESS = {
    "strided_pointwise": lambda m: m.conv(m.x(), 4, 1, stride_w=2),
    "multiplier_of_one_channel": lambda m: m.depthwise(m.x(1, 4, 4, 1), 1, depth_multiplier=3),
    "even_deconvolution": lambda m: m.transpose_conv(m.x(), 4, 3, 2, padding="SAME"),
    "even_arg_max": lambda m: arg_max(m, negative(m, 8, 4)),
    "arg_max_of_softmax": lambda m: arg_max(m, m.op(K.SOFTMAX, m.x(100, 3))),
    "packed_twice": lambda m: m.op(K.PACK, *[m.x(2, 6)] * 2, axis=0, values_count=2),
    "halves_and_more": lambda m: m.concat([*halves(m), m.x()], 3),
    "int8 halves_swapped": lambda m: m.concat(halves(m)[::-1], 3),
    "shown_and_read_twice": lambda m: [(y := conv(m)), m.mul(y, 2), m.op(K.TANH, y)],
    "shown_shift": shown(lambda m: m.add(m.x(), m.c(4)), lambda m, y: m.conv(y, 4, padding="SAME")),
    "largest_broadcast_sum": lambda m: m.reduce(K.REDUCE_MAX, m.add(m.x(), m.x(1, 1, 1, 4)), [1]),
    "filled_then_scaled": lambda m: valid_conv(m, m.mul(m.op(K.PADV2, m.x(), BORDER, -3.0), 2)),
    "padded_rectified": lambda m: pool(m, K.MAX_POOL_2D, m.pad(m.op(K.RELU, m.x()), BORDER)),
    "padded_then_added": lambda m: m.add(m.pad(m.x(), MORE_CHANNELS), m.x(1, 4, 6, 8)),
    "divided_by_one_channel": lambda m: m.conv(m.op(K.DIV, m.x(*RGB), m.x(1, 4, 6, 1)), 4),
    "root_with_epsilon": lambda m: m.conv(m.op(K.RSQRT, m.add(m.op(K.ABS, m.x(*RGB)), 0.1)), 4),
}
MICRO_FAULTS = {
    "int32 clamped_sum": GPU_FAULTS["int32 clamped_sum"],
    "int8 rescaling_relu6": lambda m: m.op(K.RELU6, m.x(), like=(DType.INT8, Quant(0.02, -128))),
}


def cases(device, probes):
    marks = needs_gpu if device == "gpu" else needs_micro
    return [
        pytest.param(device, name, build, marks=marks, id=f"{device} {name}")
        for name, build in probes.items()
    ]


def built(name, build):
    return as_bytes(probe(build, name.rpartition(" ")[0] or "float32"))


def refusals(device, content):
    model = loads(content)
    infer_shapes(model)
    return TARGETS[device](model, Limits()).refusals()


def fault(device, content, judges):
    return Trial(device, judges, judges).fault(content, 1)


@pytest.mark.parametrize(
    ("device", "name", "build"), cases("gpu", GPU_FAULTS) + cases("micro", MICRO_FAULTS)
)
def test_a_fault_is_known_and_lowered_for_good(device, name, build, judges):
    content = built(name, build)
    assert fault(device, content, judges)
    assert refusals(device, content)
    result = rewritten(content, level=2, target=device)
    assert not refusals(device, result)
    assert not fault(device, result, judges)
    tolerance = 1e-2 if name.startswith("hybrid") else 1e-5
    assert_same_results(content, result, tolerance, steps=name.startswith("int8"))
    assert rewritten(result, level=2, target=device) == result


@pytest.mark.parametrize(("device", "name", "build"), cases("gpu", GPU_HARMLESS))
def test_a_near_miss_is_taken(device, name, build, judges):
    content = built(name, build)
    assert not refusals(device, content)
    assert not fault(device, content, judges)


TEMPTING = {
    "folded_vector": lambda m: m.add(m.x(8), m.op(K.MUL, m.c(8), m.c(8))),
    "transposed_square": lambda m: m.op(
        K.BATCH_MATMUL, (x := m.x(1, 2, 3, 4)), m.transpose(x, (0, 1, 3, 2))
    ),
    "kept_apart": shown(conv, lambda m, y: m.mul(m.sub(y, 0), 2)),
    "reshaped_and_back": shown(
        conv, lambda m, y: m.mul(m.reshape(m.op(K.NEG, m.reshape(y, (1, 96))), IMAGE), 2)
    ),
    "arg_max_of_softmax": GPU_HARMLESS["arg_max_of_softmax"],
    "dynamic_strided_slice": lambda m: m.one(
        K.STRIDED_SLICE, m.x(-1, 4), [0, 1], [0, 3], [1, 1], end_mask=1
    ),
}


@pytest.mark.parametrize(("device", "name", "build"), cases("gpu", TEMPTING))
def test_the_portable_target_makes_no_fault(device, name, build, judges):
    content = built(name, build)
    assert not fault(device, content, judges)
    assert not fault(device, rewritten(content, level=3), judges)


def misstated(model):
    (output,) = model.main.outputs
    output.stored = {"shape": np.int32([1, 2, 6, 4])}


def padded_too_little(model):
    stored = {"shape": [1, 2, 8, 4], "shape_signature": [1, -1, 8, 4]}
    model.main.outputs[0].stored = {name: np.int32(sizes) for name, sizes in stored.items()}


def nameless(model):
    model.signatures = []
    for tensor in model.main.outputs:
        tensor.name, tensor.stored = "", {"shape": np.int32(tensor.shape)}


MISSTATED = [
    pytest.param("micro", conv, misstated, marks=needs_micro),
    pytest.param("gpu", lambda m: shown(conv, valid_conv)(m)[::-1], nameless, marks=needs_gpu),
    pytest.param("gpu", lambda m: [(x := m.x()), valid_conv(m, x)], id, marks=needs_gpu),
    pytest.param(
        "micro", lambda m: m.pad(m.x(1, -1, 6, 4), BORDER), padded_too_little, marks=needs_micro
    ),
    pytest.param("micro", short_lstm, id, marks=needs_micro),
    pytest.param(
        "micro",
        lambda m: m.one(K.SLICE, m.x(4, 6), m.of_type("int32", 2), [-1, -1]),
        id,
        marks=needs_micro,
    ),
]


@pytest.mark.parametrize(("device", "build", "edit"), MISSTATED)
def test_what_no_lowering_helps_is_reported(device, build, edit, judges):
    model = probe(build)
    edit(model)
    assert fault(device, as_bytes(model), judges)
    assert refusals(device, rewritten(model, level=2, target=device))
