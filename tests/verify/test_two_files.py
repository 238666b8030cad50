"""`tflopt verify A B`, where names are all that ties the files together."""

import numpy as np
import pytest
from click.testing import CliRunner

from support.faults import saved, verify_models
from tflopt.cli.main import cli
from tflopt.errors import InputError, ModelsDifferError
from tflopt.ir import DType, Format, Kind
from tflopt.recipes.sketch import Sketch


def chain(first, second, shape=(64,), prefix="t"):
    m = Sketch()
    inner = [m.mul(m.input(shape), first)]
    inner.append(m.op(Kind.RELU, inner[0]))
    for index, tensor in enumerate(inner):
        tensor.name = f"{prefix}{index}"
    return m.model(m.mul(inner[-1], second))


@pytest.mark.parametrize("prefix", ["t", "other"])
def test_only_the_results_count(prefix, tmp_path):
    verdict = verify_models(chain(2.0, 3.0), chain(3.0, 2.0, prefix=prefix), tmp_path)
    assert (verdict.status, verdict.regions) == ("verified", 1)
    with pytest.raises(ModelsDifferError, match="'y0' differs"):
        verify_models(chain(2.0, 3.0), chain(3.0, 2.1, prefix=prefix), tmp_path)


def test_other_values_under_a_name_are_reported_when_the_outputs_agree(tmp_path):
    def classifier(factor):
        m = Sketch()
        scores = m.mul(m.input((100, 8)), factor)
        scores.name = "scores"
        return m.model(m.op(Kind.ARG_MAX, scores, 1))

    (region,) = verify_models(classifier(2.0), classifier(3.0), tmp_path).unchecked
    assert region.tensor == "scores"


def test_the_interface_must_be_the_same(tmp_path):
    with pytest.raises(ModelsDifferError, match=r"'x0' was FLOAT32\[64\], and is FLOAT32\[32\]"):
        verify_models(chain(2.0, 3.0), chain(2.0, 3.0, (32,)), tmp_path)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"image": np.zeros(64)}, "no input 'image'; there are x0"),
        ({"x0": np.zeros(63)}, r"takes FLOAT32\[64\], and not float64\[63\]"),
        ({"x0": np.full(64, "text")}, "takes FLOAT32"),
        ({"x0": np.full(64, None)}, "cannot read"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        verify_models(chain(2.0, 3.0), chain(2.0, 3.0), tmp_path, inputs=tmp_path / "data.npz")


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--strict"], 4)])
def test_strict_fails_on_what_the_inputs_leave_unchecked(flags, status, tmp_path):
    def dead(factor):
        m = Sketch()
        return m.model(m.mul(m.op(Kind.RELU, m.input((8,))), factor))

    np.savez(tmp_path / "data.npz", x0=-np.ones(8))
    files = saved(dead(2.0), tmp_path / "a"), saved(dead(3.0), tmp_path / "b")
    arguments = ["verify", *files, "--inputs", tmp_path / "data.npz", *flags]
    result = CliRunner().invoke(cli, list(map(str, arguments)))
    assert result.exit_code == status
    assert "not checked: 'y0'" in result.stderr


def test_a_circle_file_whose_versions_are_all_one_runs(tmp_path):
    m = Sketch()
    model = m.model(m.op(Kind.BROADCAST_TO, m.input((4,)), [3, 4]))
    model.format, model.main.ops[0].version = Format.CIRCLE, 1
    assert verify_models(model, model, tmp_path).outputs == 1


def assert_told_apart(make, right, wrong, folder):
    assert verify_models(make(right), make(right), folder).status == "verified"
    with pytest.raises(ModelsDifferError, match="differs"):
        verify_models(make(right), make(wrong), folder)


def test_integers_go_beyond_zero_and_one(tmp_path):
    def make(kind):
        m = Sketch()
        x = m.input((256,), (DType.INT32, None))
        return m.model(m.op(kind, x, x))

    assert_told_apart(make, Kind.MUL, Kind.MAXIMUM, tmp_path)


def test_indices_reach_a_table_behind_a_clamp(tmp_path):
    def make(last):
        m = Sketch()
        ids = m.binary(Kind.MINIMUM, m.input((1, 128), (DType.INT32, None)), last)
        return m.model(m.op(Kind.GATHER, m.random(1000, 4), ids))

    assert_told_apart(make, 999, 500, tmp_path)


def test_strings_differ_from_each_other(tmp_path):
    def make(places):
        m = Sketch()
        return m.model(m.op(Kind.GATHER, m.input((4,), (DType.STRING, None)), places))

    assert_told_apart(make, [0, 1], [3, 2], tmp_path)


@pytest.mark.parametrize("wrong", [0, np.inf])
def test_an_infinite_mask_must_stay_one(wrong, tmp_path):
    def make(mask):
        m = Sketch()
        return m.model(m.add(m.input((4, 2)), np.float32([0, mask])))

    assert_told_apart(make, -np.inf, wrong, tmp_path)


@pytest.mark.parametrize("wrong", [(5, 1), (7, 1), (6, 0)])
def test_a_loops_count_and_counter_behind_a_choice(wrong, tmp_path):
    def make(variant):
        count, stride = variant

        def step(m, i, state, rows):
            return [m.add(m.op(Kind.TANH, state), m.op(Kind.GATHER, rows, m.mul(i, stride))), rows]

        m = Sketch()
        state, _ = m.loop(count, step, m.input((64, 16)), m.input((8, 64, 16)))
        return m.model(m.op(Kind.ARG_MAX, state, 1))

    assert_told_apart(make, (6, 1), wrong, tmp_path)


def test_old_state_that_three_calls_do_not_reach(tmp_path):
    def make(first_tap):
        def handle(m):
            like = DType.RESOURCE, None
            return m.op(Kind.VAR_HANDLE, like=like, shape=(), container="", shared_name="ring")

        m, start = Sketch(), Sketch()
        start.multi_op(Kind.ASSIGN_VARIABLE, handle(start), np.zeros((9, 8), np.float32), shapes=[])
        m.multi_op(Kind.CALL_ONCE, shapes=[], init_subgraph_index=start.graph([], "start"))
        x, variable = m.input((1, 8)), handle(m)
        ring = m.concat([m.op(Kind.READ_VARIABLE, variable, like=x, shape=(9, 8)), x], 0)
        m.multi_op(Kind.ASSIGN_VARIABLE, variable, m.slice_axis(ring, 0, range(1, 10)), shapes=[])
        return m.model(m.mul(ring, np.float32([first_tap, *[2] * 9]).reshape(10, 1)))

    assert_told_apart(make, 2, 0, tmp_path)


def test_an_unknown_operator_that_went_is_not_checked(tmp_path):
    def make(logs):
        m = Sketch()
        x = m.input((8,))
        for _ in range(logs):
            m.custom("Log", x)
        return m.model(m.op(Kind.TANH, x))

    assert verify_models(make(1), make(0), tmp_path).status == "not verified"


def test_an_int8_image_has_negative_values(tmp_path):
    def make(lowest):
        m = Sketch()
        return m.model(m.binary(Kind.MAXIMUM, m.input((8, 8, 3), (DType.INT8, None)), lowest))

    assert_told_apart(make, 0, -128, tmp_path)
