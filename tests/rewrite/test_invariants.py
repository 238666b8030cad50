"""The engine refuses, or puts right, what a careless rule gets wrong."""

import networkx as nx
import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten
from tflopt.errors import TfloptError
from tflopt.formats import dumps, loads
from tflopt.ir import DType, Format, Kind, Op
from tflopt.options import Options
from tflopt.pipeline import rewrite
from tflopt.recipes import Sketch, int8
from tflopt.rewrite import declare, rule
from tflopt.rewrite.rules import PASSES, RULES
from tflopt.rewrite.session import Settings
from tflopt.targets import Limits


@pytest.fixture
def careless():
    """Registers rules for one test, as the pass "careless"."""
    count = len(RULES)
    declare("careless", "For a test.")
    yield lambda on, function, **options: rule("careless", on=on, **options)(function)
    del RULES[count:], PASSES["careless"]


def drop(op, b):
    return op.input


def only_careless():
    return {"level": 2, "skip": tuple(name for name in PASSES if name != "careless")}


def test_a_result_keeps_its_shape(careless):
    careless(Kind.ADD, drop)
    m = Sketch()
    assert_refuses(m.model(m.add(m.input((3,)), np.zeros((1, 1)))), "careless")


def test_a_result_keeps_its_quantization(careless):
    careless(Kind.RELU, drop)
    m = Sketch()
    assert_refuses(m.model(m.op(Kind.RELU, m.input((3,), int8(0.1)), like=int8(0.2))), "careless")


def test_two_dynamic_sizes_are_not_equal(careless):
    careless(Kind.ADD, drop)
    m = Sketch()
    assert_refuses(m.model(m.add(m.input((-1,)), m.input((-1,)))), "careless")


def test_a_fused_activation_hides_an_operator(careless):
    careless(Kind.ADD, drop)
    m = Sketch()
    assert_refuses(m.model(m.add(m.input((3,)), 0, activation="RELU")), "careless")


def test_a_reader_of_state_is_not_offered(careless):
    careless(Kind.ABS, drop)
    m = Sketch()
    state = m.input((3,))
    state.is_variable, m.inputs = True, []
    assert_refuses(m.model(m.op(Kind.NEG, m.op(Kind.ABS, state))), "careless")


def double_the_layer(op, b):
    if conv := op.input.made_by(Kind.CONV_2D):
        weights, bias = (tensor.constant.scaled(2, 0) for tensor in conv.inputs[1:])
        return b.clone(conv, conv.input, weights, bias)
    return None


@pytest.mark.parametrize("other_use", ["none", "reader", "output"])
def test_work_is_not_repeated(careless, other_use):
    careless(Kind.MUL, double_the_layer)
    m = Sketch()
    conv = m.conv(m.input((1, 5, 5, 2)), 2)
    outputs = [m.mul(conv, 2)]
    outputs += [m.op(Kind.NEG, conv)] if other_use == "reader" else [conv] * (other_use == "output")
    counts = optimized(m.model(outputs), "careless")
    assert (counts["CONV_2D"], counts["MUL"]) == (1, 0 if other_use == "none" else 1)


def test_only_a_named_pass_may_copy_shared_weights(careless):
    careless(Kind.MUL, double_the_layer)
    m = Sketch()
    conv = m.conv(m.input((1, 5, 5, 8)), 8)
    twin = m.clone(conv.producer, m.input((1, 5, 5, 8)), *conv.producer.inputs[1:])
    content = dumps(m.model([m.mul(conv, 2), twin]), Format.TFLITE)
    assert optimized(content, **only_careless())["MUL"] == 1
    assert optimized(content, "careless")["MUL"] == 0


def test_the_rank_does_not_rise(careless):
    careless(
        Kind.NEG, lambda op, b: b.reshape(b.mul(b.reshape(op.input, (1,) * 4 + (3,)), -1), (3,))
    )
    m = Sketch()
    assert_refuses(m.model(m.op(Kind.NEG, m.input((3,)))), "careless")


def test_outputs_that_become_one_tensor_keep_their_names_and_order(careless):
    careless(Kind.ABS, drop)
    m = Sketch()
    square = m.op(Kind.SQUARE, m.input((-1, 3)))
    first, second = m.op(Kind.ABS, square), m.op(Kind.ABS, square)
    assert optimized(m.model([second, first, second]), "careless") == {"SQUARE": 1, "RESHAPE": 1}


def test_rules_that_undo_each_other_are_named(careless):
    careless(Kind.NEG, lambda op, b: b.mul(op.input, -1))
    careless(Kind.MUL, lambda op, b: b.op(Kind.NEG, op.input))
    m = Sketch()
    with pytest.raises(TfloptError, match="keep undoing each other: careless"):
        rewritten(m.model(m.op(Kind.NEG, m.input((3,)))), "careless")


def test_passes_apply_inside_control_flow():
    def branch(kind):
        inner = Sketch()
        x = inner.input((2, 3))
        return inner.graph(inner.op(kind, inner.transpose(inner.transpose(x, (1, 0)), (1, 0))))

    m = Sketch()
    x, flag = m.input((2, 3)), m.input((), (DType.BOOL, None))
    branches = {"then_subgraph_index": branch(Kind.NEG), "else_subgraph_index": branch(Kind.ABS)}
    model = m.model(m.op(Kind.IF, flag, x, like=x, shape=x.shape, **branches))
    assert optimized(model, "remove_redundant_transpose") == {"IF": 1, "NEG": 1, "ABS": 1}


def test_side_effects_stay_alive_and_in_order():
    m = Sketch()
    x = m.input((2, 3))
    m.custom("First", m.transpose(m.transpose(x, (1, 0)), (1, 0)))
    m.custom("Second", x)
    m.op(Kind.EXP, x)
    after = loads(rewritten(m.model(m.op(Kind.NEG, x))))
    assert [op.type_name for op in after.ops] == ["CUSTOM(First)", "CUSTOM(Second)", "NEG"]


def test_the_dag_agrees_with_the_operators_after_rewrites(source, child):
    model = loads(source.read_bytes())
    assert rewrite(model, Format.TFLITE, Options(), child, Options().plan()).rewrites
    graph = model.main
    assert nx.is_directed_acyclic_graph(graph.dag)
    assert not list(nx.isolates(graph.dag))
    for op in (node for node in graph.dag if isinstance(node, Op)):
        reads = {key: tensor for tensor, _, key in graph.dag.in_edges(op, keys=True)}
        assert reads == dict(enumerate(op.inputs))
        assert [tensor.producer for tensor in graph.dag.successors(op)] == [op]


def test_operands_stay_apart_where_the_target_refuses_one_tensor_twice():
    m = Sketch()
    x = m.input((1, 4, 4, 4))
    model = m.model(m.sub(m.op(Kind.TANH, x), m.op(Kind.TANH, x)))
    assert optimized(model, level=1, target="cpu")["TANH"] == 1
    assert optimized(model, level=1)["TANH"] == 2
    assert optimized(model, level=1, target="gpu")["TANH"] == 2


@pytest.mark.parametrize("is_output", [False, True])
def test_a_new_slice_is_not_given_a_stale_shape(is_output):
    m = Sketch()
    first = m.op(Kind.STRIDED_SLICE, m.input((6,)), [0], [5], [1])
    second = m.op(Kind.STRIDED_SLICE, first, [1], [-1], [1])
    model = m.model(second if is_output else m.op(Kind.NEG, second))
    second.stored = {"shape": np.int32([2])}
    assert optimized(model, "fuse_slices")["SLICE"] == (not is_output)


def test_an_operator_with_an_axis_out_of_range_is_left_alone():
    m = Sketch()
    parts = m.input((4,)), m.input((4,))
    assert_refuses(m.model(m.op(Kind.CONCATENATION, *parts, axis=1, shape=(2, 4))), level=2)


def test_a_limit_does_not_keep_circles_operators_in_a_tflite_file():
    m = Sketch()
    y = m.op(Kind.RMS_NORM, m.input((2, 4)), m.random(4), epsilon=1e-5)
    settings = Settings(limits=Limits(avoided_ops=frozenset([Kind.RSQRT])))
    result = rewritten(dumps(m.model(y), Format.CIRCLE), level=0, settings=settings)
    assert loads(result).op_counts()["RMS_NORM"] == 0


@pytest.mark.parametrize("decoded_first", [False, True])
def test_an_output_does_not_become_a_decoded_constant(decoded_first):
    m = Sketch()
    decoded = m.constant(m.half(m.random(4)))
    moved = m.copy(decoded if decoded_first else decoded.producer.input, (2, 2))
    constant = moved if decoded_first else m.op(Kind.DEQUANTIZE, moved)
    model = m.model([m.add(m.input((4,)), decoded), constant])
    assert optimized(model, "fold_constants")["RESHAPE"] == (not decoded_first)


@pytest.mark.parametrize("named", [(), ("interleave_by_transpose",)])
def test_a_named_pass_and_a_lowering_do_not_undo_each_other(named):
    m = Sketch()
    model = m.model(m.concat([m.input((64, 16, 1)) for _ in range(2)], 2))
    counts = optimized(model, "sink_reshape", *named, level=3, target="cpu")
    assert counts["CONCATENATION"] == 1


def test_a_named_pass_does_not_undo_a_rewrite_for_the_cpu():
    m = Sketch()
    model = m.model(m.concat([m.input((64, 16, 1)), m.input((64, 16, 1))], 2))
    counts = optimized(model, "interleave_by_transpose", "sink_transpose", level=2, target="cpu")
    assert counts["TRANSPOSE"] == 1


@pytest.mark.parametrize("target", ["portable", "gpu"])
def test_a_lowering_gives_way_where_a_chain_of_rules_keeps_undoing_it(target):
    m = Sketch()
    padded = m.add(m.pad(m.input((1, 4, 4, 4)), [(0, 0), (2, 0), (1, 1), (0, 0)]), m.random(4))
    model = m.model(m.transpose(m.concat([padded, padded], 0), (3, 1, 2, 0)))
    counts = optimized(model, "interleave_by_transpose", level=1, target=target)
    assert counts == model.op_counts()


@pytest.mark.parametrize(("shape", "kind"), [((3,), "DEPTHWISE_CONV_2D"), ((1, 3), "CONV_2D")])
def test_a_new_layer_takes_only_a_vector_as_its_bias(shape, kind):
    m = Sketch()
    y = m.op(Kind.CONV_2D, m.input((1, 4, 4, 3)), m.random(3, 3, 3, 1), m.random(*shape))
    assert optimized(m.model(y), level=2) == {kind: 1}


def test_a_mask_is_folded_for_the_gpu_although_its_reader_then_needs_another_form():
    m = Sketch()
    mask = m.op(Kind.SELECT_V2, np.tri(16, dtype=bool).reshape(1, 1, 16, 16), 0.0, -9.0)
    model = m.model(m.add(m.input((8, 16, 16)), mask))
    assert "SELECT_V2" not in optimized(model, level=2, target="gpu")


@pytest.mark.parametrize(
    ("position", "kind"), [(0, "RESHAPE"), (-1, "RESHAPE"), (1, "STRIDED_SLICE")]
)
def test_a_slice_at_a_position_out_of_range_is_left_alone(position, kind):
    m = Sketch()
    bounds = [position, 0], [1, 4], [1, 1]
    y = m.op(Kind.STRIDED_SLICE, m.input((1, 4)), *bounds, shape=(4,), shrink_axis_mask=1)
    assert loads(rewritten(m.model(y), level=2)).op_counts() == {kind: 1}
