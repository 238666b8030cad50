"""Faults that only show in some places, at some sizes or on some inputs."""

import json
import math
from contextlib import nullcontext

import numpy as np
import pytest

from support import run_model
from support.faults import (
    CULPRIT,
    last_of,
    rewrite_once,
    saved,
    scaled_by,
    shared_child,
    verify_edits,
    verify_models,
    verify_rule,
)
from tflopt.errors import ModelsDifferError
from tflopt.formats import dumps, load
from tflopt.ir import DType, Format, Kind, Model, Quant, Signature, Tensor
from tflopt.pipeline import Options, optimize_file
from tflopt.recipes.sketch import Sketch
from tflopt.rewrite import Effect
from tflopt.rewrite.editor import Editor
from tflopt.rewrite.interface import change_input
from tflopt.rewrite.rules import Rule, Scope
from tflopt.rewrite.session import Selected
from tflopt.verify import verify
from tflopt.verify.standins import stand_in

INT32 = DType.INT32, None


def doubled(op, b):
    return b.add(op.input, op.input)


def negated(op, b):
    return b.op(Kind.NEG, op.input)


def twice(m, x):
    return m.mul(x, 2.0)


def assert_tells_apart(make, folder, **options):
    """The last MUL of the model doubles its input."""
    verdict = verify_rule(make(), folder, Kind.MUL, doubled, **options)
    assert (verdict.regions, verdict.unchecked) == (1, [])
    with pytest.raises(ModelsDifferError, match=f"^tensor .*{CULPRIT}"):
        verify_rule(make(), folder, Kind.MUL, negated, **options)


def test_a_second_signature(tmp_path):
    def make():
        first, second = Sketch(), Sketch()
        graphs = [
            first.graph(first.op(Kind.ABS, first.input((4,)))),
            second.graph(twice(second, second.input((4,))), "second"),
        ]
        entries = [Signature(g.name, g, [("x", *g.inputs)], [("y", *g.outputs)]) for g in graphs]
        return Model(graphs, signatures=entries)

    assert_tells_apart(make, tmp_path)


def test_the_branch_that_is_not_taken(tmp_path):
    def make():
        m, taken, other = Sketch(), Sketch(), Sketch()
        x = m.input((4,))
        branches = {
            "then_subgraph_index": taken.graph(taken.op(Kind.ABS, taken.input((4,))), "then"),
            "else_subgraph_index": other.graph(twice(other, other.input((4,))), "else"),
        }
        return m.model(m.op(Kind.IF, np.array([True]), x, like=x, shape=(4,), **branches))

    assert_tells_apart(make, tmp_path)


def test_the_state_of_a_loop_that_starts_at_zero(tmp_path):
    def make():
        m, cond, body = Sketch(), Sketch(), Sketch()
        count, _, _ = cond.input((), INT32), cond.input((4,)), cond.input((4,))
        step, state, x = body.input((), INT32), body.input((4,)), body.input((4,))
        results = [body.add(step, 1), body.add(twice(body, state), x), body.copy(x)]
        graphs = {
            "cond_subgraph_index": cond.graph(cond.binary(Kind.LESS, count, 3), "cond"),
            "body_subgraph_index": body.graph(results, "body"),
        }
        start = m.constant(0), m.constant(np.zeros(4, np.float32)), m.input((4,))
        shapes = [tensor.shape for tensor in start]
        return m.model(m.multi_op(Kind.WHILE, *start, likes=start, shapes=shapes, **graphs)[1])

    assert_tells_apart(make, tmp_path)


def accumulator(gain, stores=True):
    m = Sketch()
    x, resource = m.input((4,)), (DType.RESOURCE, None)

    def handle(m):
        return m.op(Kind.VAR_HANDLE, like=resource, shape=(), container="", shared_name="sum")

    variable = handle(m)
    start = Sketch()
    start.multi_op(Kind.ASSIGN_VARIABLE, handle(start), np.zeros(4, np.float32), shapes=[])
    m.multi_op(Kind.CALL_ONCE, shapes=[], init_subgraph_index=start.graph([], "start"))
    y = m.add(m.op(Kind.READ_VARIABLE, variable, like=x, shape=(4,)), x)
    if stores:
        m.multi_op(Kind.ASSIGN_VARIABLE, variable, m.mul(y, gain), shapes=[])
    return m.model(y)


def test_what_one_call_stores_for_the_next(tmp_path):
    assert_tells_apart(lambda: accumulator(2.0), tmp_path)


def test_state_that_is_no_longer_stored(tmp_path):
    with pytest.raises(ModelsDifferError):
        verify_models(accumulator(2.0), accumulator(2.0, stores=False), tmp_path)


def test_a_second_size_of_a_dynamic_axis(tmp_path):
    m = Sketch()
    model = m.model(m.reduce(Kind.SUM, m.input((-1, 4)), [0]))
    with pytest.raises(ModelsDifferError, match="differs"):
        verify_rule(model, tmp_path, Kind.SUM, lambda op, b: b.reduce(Kind.MEAN, op.input, [0]))


def test_indices_reach_the_whole_table(tmp_path):
    m = Sketch()
    table = m.random(50, 4)
    model = m.model(m.op(Kind.GATHER, table, m.input((32,), INT32)))
    wrong = np.concatenate([table[:25], -table[25:]])
    with pytest.raises(ModelsDifferError):
        verify_rule(model, tmp_path, Kind.GATHER, lambda op, b: b.clone(op, wrong, op.inputs[1]))


def test_other_inputs_are_tried_after_nan(tmp_path):
    def make():
        m = Sketch()
        return m.model(twice(m, m.op(Kind.LOG, m.input((64,)))))

    assert_tells_apart(make, tmp_path)


def test_a_dead_region_is_not_a_pass(tmp_path):
    m = Sketch()
    model = m.model(twice(m, dead(m, (64,))))
    verdict = verify_rule(model, tmp_path, Kind.MUL, negated)
    assert [(region.tensor, region.passes) for region in verdict.unchecked] == [("y0", (CULPRIT,))]
    assert verdict.status == "not verified"
    assert "output 'y0' was NaN, constant or saturated" in str(verdict)
    with pytest.raises(ModelsDifferError, match="1 changed region not checked"):
        verdict.require_complete()


def dead(m, shape):
    return m.op(Kind.RELU, m.sub(m.input(shape), 1e6))


def test_a_region_behind_a_dead_one_gets_values_of_its_own(tmp_path):
    m = Sketch()
    source = saved(m.model(m.op(Kind.NEG, m.mul(m.input((64,)), 0.0))), tmp_path / "in")
    verdict = verify_edits(
        source,
        tmp_path,
        ("second", Effect.EXACT, last_of(Kind.NEG), lambda op, b: b.mul(op.input, -1.0)),
        ("first", Effect.EXACT, lambda model: model.main.ops[-2], less_itself),
    )
    assert (verdict.regions, [region.passes for region in verdict.unchecked]) == (1, [("first",)])


def less_itself(op, b):
    return b.sub(op.input, op.input)


def test_a_dead_region_gets_the_same_values_in_both_layouts(tmp_path):
    m = Sketch()
    flat = m.reshape(dead(m, (8, 8)), (64,))
    model = m.model([m.op(Kind.NEG, flat), flat])

    def before_the_reshape(op, b):
        return b.reshape(b.op(Kind.NEG, op.input.producer.input), (64,))

    assert verify_rule(model, tmp_path, Kind.NEG, before_the_reshape).status == "verified"


def test_a_mask_that_is_always_true_is_seeded(tmp_path):
    m = Sketch()
    mask = m.op(Kind.LESS, m.input((256,)), 1e6)
    model = m.model(m.op(Kind.CAST, mask, like=(DType.FLOAT32, None)))

    def selected(op, b):
        return b.op(Kind.SELECT_V2, op.input, 1.0, 0.0)

    assert verify_rule(model, tmp_path, Kind.CAST, selected).status == "verified"


def test_the_users_inputs_reach_what_seeded_ones_do_not(tmp_path):
    def make():
        m = Sketch()
        return m.model(twice(m, dead(m, (64,))))

    np.savez(tmp_path / "data.npz", x0=np.random.default_rng(0).uniform(0, 3e6, (2, 64)))
    assert_tells_apart(make, tmp_path, inputs=tmp_path / "data.npz")


def test_a_rule_may_rely_on_the_operators_before_it(tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.ABS, m.op(Kind.RELU, m.input((64,)))))
    verdict = verify_rule(model, tmp_path, Kind.ABS, lambda op, b: b.copy(op.input), Effect.EXACT)
    assert verdict.status == "verified"


def test_regions_behind_an_unknown_operator(tmp_path):
    def make():
        m = Sketch()
        return m.model(twice(m, *m.custom("Unknown", m.input((8,)))))

    assert_tells_apart(make, tmp_path)
    assert "cannot run CUSTOM(Unknown)" in str(verify_rule(make(), tmp_path, Kind.MUL, doubled))


def test_what_an_unknown_operator_reads(tmp_path):
    def make():
        m = Sketch()
        return m.model(m.custom("Unknown", m.op(Kind.ABS, m.op(Kind.RELU, m.input((8,))))))

    assert verify_rule(make(), tmp_path, Kind.ABS, lambda op, b: op.input).status == "verified"
    with pytest.raises(ModelsDifferError):
        verify_rule(make(), tmp_path, Kind.ABS, lambda op, b: op.input.producer.input)


def test_a_changed_unknown_operator_is_not_checked(tmp_path):
    def make(options):
        m = Sketch()
        return m.model(m.custom("Unknown", m.input((8,)), options=options))

    (region,) = verify_models(make(b"a"), make(b"b"), tmp_path).unchecked
    assert region.reason == "LiteRT cannot run CUSTOM(Unknown)"


def test_the_stand_in_for_erf_is_as_exact_as_float32(tmp_path):
    m = Sketch()
    x = np.concatenate([np.linspace(-6, 6, 4001), np.geomspace(1e-20, 1e20, 99)], dtype=np.float32)
    path = saved(m.model(m.custom("Erf", m.input(x.shape))), tmp_path / "erf")
    (y,) = run_model(dumps(stand_in(load(path), path, shared_child()), Format.TFLITE), [x])
    np.testing.assert_allclose(y, [math.erf(value) for value in x], rtol=1e-6)


def test_a_lossy_pass_is_measured_and_the_rest_still_held(tmp_path):
    m = Sketch()
    path = saved(m.model(twice(m, m.conv(m.input((1, 6, 6, 4)), 4))), tmp_path / "original")
    lossy = "rough", Effect.LOSSY, last_of(Kind.CONV_2D), scaled_by(1.5)
    verdict = verify_edits(path, tmp_path, lossy)
    assert 0.3 < verdict.lossy["rough"].share < 0.7
    data = json.loads(json.dumps(verdict.as_data()))
    assert data["output_change"] == {
        "tensor": "y0",
        "share": pytest.approx(data["lossy"]["rough"]["share"]),
    }
    with pytest.raises(ModelsDifferError, match=f"by {CULPRIT}: "):
        verify_edits(path, tmp_path, lossy, (CULPRIT, Effect.ROUNDING, last_of(Kind.MUL), negated))


@pytest.mark.parametrize(("undo", "is_right"), [((2, 0, 1), True), ((1, 2, 0), False)])
def test_an_interface_pass_is_checked_through_its_mapping(undo, is_right, tmp_path):
    m = Sketch()
    path = saved(m.model(twice(m, m.input((4, 4, 4)))), tmp_path / "original")
    session = rewrite_once(path)
    rule = Rule(change_input, (CULPRIT,), Scope.MODEL, effect=Effect.INTERFACE)
    edit, (old,) = Editor(session, Selected(rule, CULPRIT, True)), session.model.main.inputs
    new = Tensor("", old.dtype, old.shape)
    change_input(edit, old, new, lambda b, x: b.transpose(x, undo), (1, 2, 0))
    result = saved(session.model, tmp_path / "result")
    with nullcontext() if is_right else pytest.raises(ModelsDifferError, match=CULPRIT):
        assert verify(path, result, shared_child(), session).status == "verified"


def test_a_result_that_does_not_run(tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.ABS, twice(m, m.input((8,)))))

    def out_of_range(op, b):
        return b.op(Kind.GATHER, op.input, np.arange(1, 9, dtype=np.int32))

    with pytest.raises(ModelsDifferError, match=f"cannot be computed.*{CULPRIT}"):
        verify_rule(model, tmp_path, Kind.MUL, out_of_range)


def test_regions_end_at_int8_tensors_that_stand_for_uint8_ones(tmp_path):
    m = Sketch()
    x = m.input((1, 4, 4, 8), (DType.UINT8, Quant(0.02, 120)))
    for depth in range(3):
        x = m.mul(x, x, like=(DType.UINT8, Quant(0.03 * 4**depth, 3)))
    options = Options(target="micro")
    result = optimize_file(
        saved(m.model(x), tmp_path / "a"), tmp_path / "b", options, shared_child()
    )
    assert result.after.op_counts["QUANTIZE"] == 2
    assert result.verdict.regions >= 3


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda graph: graph.set_interface(graph.inputs, graph.outputs[:1]), "different numbers"),
        (lambda graph: setattr(graph.outputs[1], "name", "other"), "'y1' is now named 'other'"),
    ],
)
def test_an_interface_pass_may_not_lose_an_output_or_its_name(damage, message, tmp_path):
    m = Sketch()
    x = m.input((64,))
    source = saved(m.model([twice(m, x), m.op(Kind.TANH, x)]), tmp_path / "in")
    session = rewrite_once(source, (CULPRIT, Effect.INTERFACE, last_of(Kind.MUL), doubled))
    damage(session.model.main)
    with pytest.raises(ModelsDifferError, match=message):
        verify(source, saved(session.model, tmp_path / "out"), shared_child(), session)


def test_layouts_are_followed_without_names(tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.TANH, m.transpose(m.input((1, 3, 4, 5)), (0, 2, 3, 1))))
    for tensor in model.main.tensors:
        tensor.name = ""
    options = Options(passes=("nchw_to_nhwc_input_shape",))
    verdict = optimize_file(saved(model, tmp_path / "in"), tmp_path / "out", options).verdict
    assert (verdict.status, verdict.outputs) == ("verified", 1)
