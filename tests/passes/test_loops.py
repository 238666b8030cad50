import numpy as np
import pytest

from support import SHARED, assert_refuses, optimized, rewritten
from support.shared import needs_shared
from tflopt.formats import loads
from tflopt.ir import DType, Kind, dims
from tflopt.recipes import Sketch, int8

LOOP_PASSES = ("simplify_loop_state", "fuse_sequence_update", "hoist_loop_invariants")
FASTEST = {"level": 3, "target": "cpu"}


def write_row(m, rows, row, position, skip=1):
    """As converters spell it."""

    def vector(first, others):
        return m.concat([m.reshape(first, (1,)), m.constant([others] * 2)], 0)

    shape = (dims.unknown(), *rows.shape[1:])
    before = m.op(Kind.SLICE, rows, [0, 0, 0], vector(position, -1), shape=shape)
    after = m.op(Kind.SLICE, rows, vector(m.add(position, skip), 0), [-1] * 3, shape=shape)
    return m.concat([before, m.op(Kind.EXPAND_DIMS, row, 0), after], 0)


def recurrence(count, length=None, batch=2, storage="float", write=write_row, peek=False):
    def step(m, i, hidden, rows, sequence):
        projected = m.dense(m.op(Kind.GATHER, sequence, i), 4, storage=storage)
        hidden = m.op(Kind.TANH, m.add(projected, m.dense(hidden, 4, storage=storage)))
        if peek:
            hidden = m.add(hidden, m.reduce(Kind.MEAN, rows, [0], keep_dims=False))
        return hidden, write(m, rows, hidden, i), sequence

    m, length = Sketch(), length or count
    shapes = ((batch, 4), (length, batch, 4), (length, batch, 3))
    hidden, rows, _ = m.loop(count, step, *map(m.input, shapes))
    return m.model([m.op(Kind.NEG, hidden), m.op(Kind.NEG, rows)])


def body_counts(content):
    (loop,) = (op for op in loads(content).main.ops if op.kind is Kind.WHILE)
    return [op.kind for op in loop.options["body_subgraph_index"].ops]


@pytest.mark.parametrize("name", [*LOOP_PASSES, "unroll_loops"])
@pytest.mark.parametrize(
    "form",
    [{}, {"length": 9}, {"batch": -1}, {"storage": "half"}, {"storage": "int8"}, {"peek": True}],
    ids=str,
)
def test_each_pass_is_right_alone(name, form):
    counts = optimized(recurrence(7, **form), name)
    assert counts["WHILE"] == (name != "unroll_loops")
    assert counts["DYNAMIC_UPDATE_SLICE"] == (name == "fuse_sequence_update")


@pytest.mark.parametrize(("count", "loops"), [(1, 0), (6, 0), (101, 1)])
@pytest.mark.parametrize("form", [{}, {"length": 250}, {"batch": -1}, {"peek": True}], ids=str)
def test_the_cpu_level_takes_several_steps_in_a_turn(count, loops, form):
    model = recurrence(count, **form)
    counts = optimized(model, tolerance=1e-4, **FASTEST)
    assert counts["WHILE"] == loops
    assert counts["TANH"] >= min(count, 12)
    once = rewritten(model, **FASTEST)
    assert rewritten(once, **FASTEST) == once


def test_the_projection_leaves_the_body_and_the_result_gets_a_static_shape():
    content = rewritten(recurrence(7), *LOOP_PASSES)
    assert body_counts(content).count(Kind.FULLY_CONNECTED) == 1
    assert all(t.is_static for g in loads(content).graphs for t in g.tensors)


def test_rows_that_no_step_reads_are_not_projected():
    assert_refuses(recurrence(3, length=50), "hoist_loop_invariants")


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda m, rows, row, i: write_row(m, rows, row, i, skip=0), id="inserts"),
        pytest.param(lambda m, rows, row, i: write_row(m, rows, row, m.mul(i, 2)), id="strides"),
    ],
)
def test_another_use_of_slices_is_no_update(write):
    model = recurrence(3, length=6, write=write)
    assert_refuses(model, "fuse_sequence_update")
    assert optimized(model, "unroll_loops")["WHILE"] == 0


def counting(start, step, kind, limit, swap=False):
    def cond(m, i, x):
        return m.op(kind, *((limit, i) if swap else (i, limit)))

    def body(m, i, x):
        return m.add(i, step), m.add(m.op(Kind.TANH, x), m.op(Kind.CAST, i, like=x))

    m = Sketch()
    state = [m.constant(start) if start is not None else m.input((), (DType.INT32, None))]
    state.append(m.input((3,)))
    graphs = {
        "cond_subgraph_index": m.callee("cond", cond, *state),
        "body_subgraph_index": m.callee("body", body, *state),
    }
    return m.model(m.multi_op(Kind.WHILE, *state, likes=state, shapes=[(), (3,)], **graphs))


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ((1, 3, Kind.LESS, 10), 3),
        ((1, 3, Kind.LESS_EQUAL, 10), 4),
        ((1, 3, Kind.GREATER, 11, True), 4),
        ((5, -2, Kind.GREATER_EQUAL, -1), 4),
        ((5, -2, Kind.GREATER, -1), 3),
        ((5, 1, Kind.LESS, 2), 0),
    ],
)
def test_the_count_follows_from_the_counter(arguments, count):
    counts = optimized(counting(*arguments), "unroll_loops")
    assert (counts["WHILE"], counts["TANH"]) == (0, count)


@pytest.mark.parametrize(
    "arguments",
    [
        (None, 1, Kind.LESS, 4),
        (0, -1, Kind.LESS, 4),
        (0, 0, Kind.LESS, 4),
    ],
)
def test_an_unknown_or_endless_loop_stays(arguments):
    assert_refuses(counting(*arguments), "unroll_loops")


def test_a_very_long_loop_is_unrolled_only_in_part():
    counts = loads(rewritten(counting(0, 1, Kind.LESS, 10**9), "unroll_loops")).op_counts()
    assert counts["WHILE"] == 1
    assert counts.total() < 1000


def with_invariant(count):
    m = Sketch()
    state = m.input((3,)), m.input((3,))
    return m.model(m.loop(count, lambda m, i, x, k: (m.mul(x, m.op(Kind.EXP, k)), k), *state))


def test_invariant_work_moves_out_unless_no_step_is_taken():
    assert optimized(with_invariant(3), level=1)["EXP"] == 1
    assert Kind.EXP not in body_counts(rewritten(with_invariant(3), level=1))
    assert_refuses(with_invariant(0), "hoist_loop_invariants")


def test_state_that_matters_only_some_steps_later_stays():
    def step(m, i, a, b, c, unread):
        return m.add(a, b), m.op(Kind.NEG, c), m.op(Kind.TANH, c), m.op(Kind.ABS, unread)

    m = Sketch()
    y = m.loop(4, step, *(m.input((3,)) for _ in range(4)))[0]
    counts = optimized(m.model(y), "simplify_loop_state")
    assert (counts["TANH"], counts["ABS"]) == (1, 0)


def test_quantized_state_keeps_its_scale():
    m = Sketch()
    x = m.input((2, 4), int8(0.05))
    y = m.loop(3, lambda m, i, x: [m.dense(x, 4, like=x)], x)
    assert optimized(m.model(y), "unroll_loops")["FULLY_CONNECTED"] == 3


def test_a_loop_with_side_effects_stays():
    m = Sketch()
    y = m.loop(2, lambda m, i, x: m.custom("Log", x), m.input((3,)))
    assert_refuses(m.model(y), "unroll_loops", *LOOP_PASSES)


def test_nested_loops_unroll_from_the_inside():
    def outer(m, i, x):
        return m.loop(2, lambda m, j, x: [m.op(Kind.TANH, x)], x)

    m = Sketch()
    model = m.model(m.loop(3, outer, m.input((3,))))
    assert optimized(model, "unroll_loops") == {"TANH": 6}
    assert len(loads(rewritten(model, "unroll_loops")).graphs) == 1


@pytest.mark.parametrize("condition", [False, True])
def test_a_constant_condition_picks_its_branch(condition):
    m = Sketch()
    x = m.input((-1, 4))
    branches = {
        "then_subgraph_index": m.callee("then", lambda m, x: m.dense(x, 4, storage="half"), x),
        "else_subgraph_index": m.callee("else", lambda m, x: m.op(Kind.NEG, x), x),
    }
    y = m.op(Kind.IF, np.array([condition]), x, like=x, shape=x.shape, **branches)
    counts = optimized(m.model(y), "inline_constant_if")
    assert (counts["IF"], counts["FULLY_CONNECTED"], counts["NEG"]) == (0, condition, not condition)


def test_the_weights_of_an_inlined_branch_are_no_longer_shared():
    m = Sketch()
    x = m.input((2, 16))
    branch = m.callee("both", lambda m, x: m.dense(x, 16), x)
    branches = dict.fromkeys(("then_subgraph_index", "else_subgraph_index"), branch)
    y = m.op(Kind.IF, np.array([True]), x, like=x, shape=x.shape, **branches)
    assert optimized(m.model(m.mul(y, m.random(16))), level=2) == {"FULLY_CONNECTED": 1}


@needs_shared
@pytest.mark.parametrize(
    ("name", "target", "left"),
    [
        ("group_norm_composite_offset", "cpu", 0),
        ("group_norm_composite_offset", "portable", 1),
        ("sdpa_composite", "cpu", 1),
    ],
)
def test_a_composite_stays_where_a_runtime_may_know_it(name, target, left):
    content = (SHARED / f"models/{name}.tflite").read_bytes()
    assert optimized(content, target=target, level=2)["STABLEHLO_COMPOSITE"] == left


@needs_shared
@pytest.mark.parametrize("name", ["keras_gru", "while_dynamic"])
def test_converted_recurrent_layers_lose_their_slices(name):
    content = (SHARED / f"models/{name}.tflite").read_bytes()
    assert optimized(content, level=2, target="cpu")["DYNAMIC_UPDATE_SLICE"] == 1


@pytest.mark.parametrize("target", ["gpu", "micro"])
def test_a_device_gets_no_loop_that_it_cannot_run(target):
    assert optimized(recurrence(3), level=2, target=target)["WHILE"] == 0
