"""--avoid-op and --max-runtime, and what the legalizer leaves alone."""

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten, run_model
from support.oracle import RESOLVERS
from support.probes import FORMS, OPERATORS, TYPES, probe
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import Kind
from tflopt.ops.releases import minimum_runtime
from tflopt.recipes import Sketch, int8
from tflopt.rewrite.session import Settings
from tflopt.targets import TARGETS, Limits

K = Kind


def avoiding(*kinds):
    return Settings(limits=Limits(avoided_ops=frozenset(kinds)))


def up_to(*release):
    return Settings(limits=Limits(max_runtime=release))


@pytest.mark.parametrize("target", TARGETS)
def test_an_avoided_operator_is_decomposed_for_every_target(target):
    counts = optimized(probe(OPERATORS[K.GELU]), target=target, settings=avoiding(K.GELU))
    assert "GELU" not in counts


@pytest.mark.parametrize(
    "kind",
    [
        *(K.ABS, K.ADD_N, K.BROADCAST_TO, K.ELU, K.FULLY_CONNECTED, K.GATHER, K.HARD_SWISH),
        *(K.LEAKY_RELU, K.MIRROR_PAD, K.NEG, K.PACK, K.PAD, K.PADV2, K.PRELU, K.RELU, K.RELU6),
        *(K.SOFTMAX, K.SPLIT, K.SQUARE, K.SQUARED_DIFFERENCE, K.TILE, K.UNPACK),
    ],
)
def test_operators_that_can_be_avoided(kind):
    assert kind not in optimized(probe(OPERATORS[kind]), settings=avoiding(kind))


def test_a_stand_in_avoids_the_other_operators_too():
    settings = avoiding(K.HARD_SWISH, K.RELU6)
    counts = optimized(probe(OPERATORS[K.HARD_SWISH]), settings=settings)
    assert not counts.keys() & {"HARD_SWISH", "RELU6"}


def test_an_operator_without_a_stand_in_stays_and_is_listed():
    model, limits = probe(OPERATORS[K.TANH]), avoiding(K.TANH)
    assert_refuses(model, settings=limits)
    (refused,) = TARGETS["portable"](model, limits.limits).refusals()
    assert (refused.op.kind, refused.reason) == (K.TANH, "--avoid-op names it")


def test_a_named_pass_does_not_make_an_avoided_operator():
    spelled_out = rewritten(probe(OPERATORS[K.HARD_SWISH]), "decompose_hardswish")
    assert optimized(spelled_out, "fuse_hardswish") == {"HARD_SWISH": 1}
    assert_refuses(spelled_out, "fuse_hardswish", settings=avoiding(K.HARD_SWISH))


def test_a_named_pass_overrides_the_target_without_a_fight():
    spelled_out = rewritten(probe(FORMS["tanh_gelu"]), "decompose_gelu")
    assert optimized(spelled_out, "fuse_gelu", level=2, target="micro") == {"GELU": 1}


def test_level_1_moves_data_but_changes_no_arithmetic():
    assert "PACK" not in optimized(probe(OPERATORS[K.PACK]), level=1, settings=avoiding(K.PACK))
    assert_refuses(probe(OPERATORS[K.GELU]), level=1, target="micro")


@pytest.mark.parametrize(
    ("name", "release"),
    [
        (K.GELU, (2, 8)),
        (K.RELU_0_TO_1, (2, 9)),
        (K.BROADCAST_TO, (2, 4)),
        ("clamped_transpose_conv", (2, 12)),
        ("dense_keeping_dims_rank3", (1, 15)),
        ("grouped_conv", (2, 8)),
        ("matmul_constant_rank2", (2, 2)),
        ("slice_with_offset", (2, 13)),
        ("transpose_rank6", (2, 9)),
    ],
)
def test_a_model_is_brought_down_to_an_older_runtime(name, release):
    model = probe((OPERATORS | FORMS)[name])
    assert minimum_runtime(model) > release
    optimized(model, settings=up_to(*release))
    assert minimum_runtime(loads(rewritten(model, settings=up_to(*release)))) <= release


def test_a_version_that_is_stated_too_high_is_lowered():
    model = probe(OPERATORS[K.FULLY_CONNECTED], "int8")
    model.main.ops[0].version = 12
    (op,) = loads(rewritten(model, settings=up_to(2, 9))).ops
    assert (op.kind, op.version) == (K.FULLY_CONNECTED, 4)


def test_a_version_of_unknown_meaning_is_kept():
    model = probe(OPERATORS[K.TANH])
    model.main.ops[0].version = 9
    assert_refuses(model, settings=up_to(2, 9))


def test_an_operator_that_changes_the_scale_is_not_taken_for_a_copy():
    m = Sketch()
    y = m.op(K.SQUEEZE, m.input((1, 4), int8(0.1)), like=int8(0.2))
    assert_refuses(m.model(y), "legalize", target="gpu")


def test_int64_leaves_a_model_whose_interface_is_narrowed():
    m = Sketch()
    tokens = m.reshape(m.input((1, 6), TYPES["int64"]), (2, 3))
    rows = m.op(K.GATHER, m.random(2, 8), tokens)
    model = m.model(m.op(K.ARG_MAX, rows, 2, output_type="INT64"))
    remedies = {entry.remedy for entry in TARGETS["gpu"](model, Limits()).refusals()}
    assert "--pass io_to_int32" in remedies
    result = rewritten(model, "io_to_int32", level=2, target="gpu")
    assert TARGETS["gpu"](loads(result), Limits()).refusals() == []
    values = np.int32([[0, 1, 1, 0, 1, 0]])
    expected = run_model(as_bytes(model), [values.astype(np.int64)])
    np.testing.assert_array_equal(run_model(result, [values]), expected)


def test_a_hybrid_layer_keeps_a_scale_for_each_row_as_a_convolution():
    m = Sketch()
    model = m.model(m.dense(m.input((2, 16)), 4, storage="int8"))
    rows = m.random(2, 16) * np.float32([[1000], [1]])
    settings = avoiding(K.FULLY_CONNECTED)
    results = [rewritten(model, level=0), rewritten(model, level=2, settings=settings)]
    assert "FULLY_CONNECTED" not in loads(results[1]).op_counts()
    for resolver in RESOLVERS:
        wanted, got = (run_model(content, [rows], resolver)[0][1] for content in results)
        np.testing.assert_allclose(got, wanted, atol=0.02)
