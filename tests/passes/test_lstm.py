import pytest

from support import assert_refuses, optimized
from tflopt.ir import DType, Kind, Tensor
from tflopt.recipes import Sketch

UNITS, DEPTH, STEPS = 5, 3, 4


def lstm(m, features=(), batch=2, store=lambda values: values, state=None, **options):
    width = 6 if "projection" in features else UNITS

    def per_gate(make, count=4):
        return [None if gate == 0 and "cifg" in features else make() for gate in range(count)]

    def optional(feature, operands):
        return operands if feature in features else [None] * len(operands)

    state = state or [
        Tensor("", DType.FLOAT32, (batch, size), is_variable=True) for size in (width, UNITS)
    ]
    operands = [
        m.input((STEPS, batch, DEPTH) if options.get("time_major") else (batch, STEPS, DEPTH)),
        *per_gate(lambda: store(m.random(UNITS, DEPTH))),
        *per_gate(lambda: store(m.random(UNITS, width))),
        *optional("peepholes", per_gate(lambda: store(m.random(UNITS)), 3)),
        *per_gate(lambda: m.random(UNITS)),
        *optional("projection", [store(m.random(width, UNITS)), m.random(width)]),
        *state,
        *optional("norm", per_gate(lambda: m.random(UNITS))),
    ]
    return m.op(Kind.UNIDIRECTIONAL_SEQUENCE_LSTM, *operands, **{"activation": "TANH", **options})


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.parametrize(
    "features", ["", "cifg", "peepholes", "projection", "norm", "cifg peepholes projection norm"]
)
def test_every_form_gives_the_kernels_results(features, time_major):
    m = Sketch()
    y = lstm(m, features.split(), time_major=time_major)
    assert optimized(m.model(y), "unroll_unidirseqlstm")["UNIDIRECTIONAL_SEQUENCE_LSTM"] == 0


@pytest.mark.parametrize("activation", ["TANH", "RELU", "RELU6", "RELU_N1_TO_1"])
@pytest.mark.parametrize("limit", [0.3, 1.2])
def test_clipping_is_kept(activation, limit):
    m = Sketch()
    y = lstm(m, ["projection"], 1, activation=activation, cell_clip=limit, proj_clip=0.5)
    assert optimized(m.model(y), "unroll_unidirseqlstm")["MINIMUM"] > STEPS


@pytest.mark.parametrize(("storage", "tolerance"), [("half", 1e-5), ("quantized", 0.03)])
def test_weights_keep_their_storage(storage, tolerance):
    m = Sketch()
    y = lstm(m, ["peepholes", "projection"], store=getattr(m, storage))
    counts = optimized(m.model(y), "unroll_unidirseqlstm", tolerance=tolerance)
    assert counts["DEQUANTIZE"] == 6


def test_state_that_two_layers_share_is_kept():
    m = Sketch()
    state = [Tensor("", DType.FLOAT32, (2, UNITS), is_variable=True) for _ in range(2)]
    assert_refuses(m.model([lstm(m, state=state) for _ in range(2)]), "unroll_unidirseqlstm")
