from pathlib import Path

import pytest

from support import assert_same_results
from support.samples import altered, wasteful_bytes
from tflopt import api
from tflopt.errors import ExpectationError, InputError, ModelsDifferError, UsageError


@pytest.mark.parametrize(
    "given", [str, Path, Path.read_bytes, lambda p: bytearray(p.read_bytes()), api.load]
)
def test_paths_bytes_and_models_are_optimized_alike(given, source, out):
    model, report = api.optimize(given(source), skip=["fuse_activation_function"])
    api.save(model, out)
    assert api.load(out).op_counts() == {"CONV_2D": 1, "RELU": 1, "TANH": 1}
    assert report["after"]["bytes"] == len(api.to_bytes(model))
    assert_same_results(wasteful_bytes(), out.read_bytes())


def test_the_given_model_stays_as_it_was():
    model = api.load(wasteful_bytes())
    result = api.optimize(model, format="circle", passes="remove_redundant_transpose")
    assert api.to_bytes(model) == wasteful_bytes()
    assert api.to_bytes(result.model)[4:8] == b"CIR0"
    assert not api.verify(model, result.model).unchecked


def test_failures_are_typed():
    def flip_weights(model):
        model.buffers[1].data = model.buffers[1].data.view("f4")[::-1].copy().view("u1")

    with pytest.raises(ModelsDifferError):
        api.verify(wasteful_bytes(), altered(wasteful_bytes(), flip_weights))
    with pytest.raises(InputError, match=r"^it is not a TFLite"):
        api.optimize(b"no model at all")
    with pytest.raises(UsageError, match="no option 'levle'"):
        api.optimize(wasteful_bytes(), levle=1)
    with pytest.raises(ExpectationError):
        api.optimize(wasteful_bytes(), max_ops=1)


@pytest.mark.parametrize(
    "options", [{"format": "onnx"}, {"max_runtime": "2.9"}, {"max_size": "1MB"}, {"max_rank": 0}]
)
def test_a_value_of_the_wrong_kind_is_wrong_usage(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        api.optimize(wasteful_bytes(), **options)


def test_none_means_the_default():
    report = api.optimize(wasteful_bytes(), passes=None, renames=None, verify=None).report
    assert (report["after"]["operators"], report["verdict"]["status"]) == (2, "verified")


def test_a_plugin_that_fails_leaves_nothing_behind(tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text("from tflopt.rewrite import declare\ndeclare('half', 'Has no rule.')")
    with pytest.raises(UsageError, match="a rule for 'half'"):
        api.optimize(wasteful_bytes(), plugins=plugin)
    with pytest.raises(UsageError, match="no pass 'half'"):
        api.optimize(wasteful_bytes(), passes="half")
