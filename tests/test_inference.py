"""Shape inference against the shapes that LiteRT produces."""

import numpy as np
import pytest

from support import shared_files
from tflopt.errors import InputError
from tflopt.formats import dumps, load
from tflopt.ir import Format, dims
from tflopt.ops.inference import infer_shapes
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Call, Kernels, run


@pytest.mark.parametrize("path", shared_files("conformance/operators"))
def test_inferred_shapes_are_the_runtimes(path, child):
    try:
        model = load(path)
        graph = model.main
        number = graph.tensors.index
        inputs = {number(t): np.ones(dims.hints(t.shape), t.dtype.numpy) for t in graph.inputs}
        call = Call(0, inputs, [number(tensor) for tensor in graph.outputs])
        (results,) = child.call(run, dumps(model, Format.TFLITE), Kernels.BUILTIN, [call])
    except (InputError, RunError) as error:
        pytest.skip(f"LiteRT does not run it: {error}")
    infer_shapes(model)
    for tensor, result in zip(graph.outputs, results, strict=True):
        if tensor.ranked:
            sizes = zip(dims.signature(tensor.shape), result.shape, strict=True)
            assert all(inferred in (-1, real) for inferred, real in sizes), (tensor, result.shape)
