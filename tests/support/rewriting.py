"""Runs passes on a model in memory, with verification off."""

from support.oracle import assert_same_results
from tflopt.formats import dumps, loads
from tflopt.ir import Format
from tflopt.options import Options
from tflopt.pipeline import rewrite
from tflopt.runtime.child import Child


def as_bytes(model, file_format=Format.TFLITE):
    return model if isinstance(model, bytes) else dumps(model, file_format)


def rewritten(model, *passes, output_format=Format.TFLITE, **options):
    """The bytes that a `Model`, or a file's bytes, become. `options` are the pipeline's."""
    loaded = loads(as_bytes(model, output_format))
    chosen = Options(passes=passes, verify=False, **options)
    with Child() as child:
        rewrite(loaded, output_format, chosen, child, chosen.plan())
    return dumps(loaded, output_format)


def optimized(model, *passes, tolerance=1e-5, steps=0, inputs=None, **options):
    """The operator counts of the result, which must compute the same on both sets of kernels."""
    before = as_bytes(model)
    after = rewritten(before, *passes, **options)
    assert_same_results(before, after, tolerance, steps, inputs)
    return loads(after).op_counts()


def assert_refuses(model, *passes, **options):
    before = as_bytes(model)
    assert rewritten(before, *passes, **options) == rewritten(before, level=0)
