import pytest

from support import assert_same_results
from support.samples import altered, wasteful_bytes
from tflopt import api
from tflopt.errors import ExpectationError, InputError, ModelsDifferError, UsageError


@pytest.mark.parametrize("given", [str, lambda p: p, lambda p: p.read_bytes(), api.load])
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
