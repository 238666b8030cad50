"""`tflopt verify A B`, where names are all that ties the files together."""

import numpy as np
import pytest
from click.testing import CliRunner

from support.faults import saved, verify_models
from tflopt.cli.main import cli
from tflopt.errors import InputError, ModelsDifferError
from tflopt.ir import Format, Kind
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
