"""Runs .tflite bytes on LiteRT, in this process."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RESOLVERS = (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def seeded_inputs(content, dynamic_size=3, seed=0):
    """Signed floats, quantized values over their whole range, and 0 or 1 for plain integers.

    With no `dynamic_size`, dynamic axes have their stored sizes.
    """
    generator = np.random.default_rng(seed)
    inputs = []
    for detail in Interpreter(model_content=content).get_input_details():
        shape = np.where(
            detail["shape_signature"] < 0, dynamic_size or detail["shape"], detail["shape"]
        )
        dtype = np.dtype(detail["dtype"])
        if dtype.kind == "S":
            inputs.append(np.full(shape, b"text"))
        elif dtype.kind in "fc":
            inputs.append(np.asarray(generator.standard_normal(shape), dtype))
        elif detail["quantization"][0]:
            limits = np.iinfo(dtype)
            inputs.append(np.asarray(generator.integers(limits.min, limits.max + 1, shape), dtype))
        else:
            inputs.append(np.asarray(generator.integers(0, 2, shape), dtype))
    return inputs


def run_model(content, inputs, resolver=OpResolverType.AUTO):
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    details = interpreter.get_input_details()
    for detail, value in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != value.shape:
            interpreter.resize_tensor_input(detail["index"], value.shape, strict=True)
    interpreter.allocate_tensors()
    for detail, value in zip(details, inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return [
        interpreter.get_tensor(d["index"]) if all(d["shape"]) else np.zeros(d["shape"], d["dtype"])
        for d in interpreter.get_output_details()
    ]


def interface(content):
    interpreter = Interpreter(model_content=content)
    return [
        [(d["name"], d["dtype"], list(d["shape_signature"]), d["quantization"]) for d in details]
        for details in (interpreter.get_input_details(), interpreter.get_output_details())
    ]


def assert_same_results(before, after, tolerance=1e-5, steps=0, inputs=None):
    """Floats agree to `tolerance` of the largest value, and integers to `steps`."""
    assert interface(after) == interface(before)
    inputs = seeded_inputs(before) if inputs is None else inputs
    for resolver in RESOLVERS:
        results = (run_model(content, inputs, resolver) for content in (before, after))
        for want, got in zip(*results, strict=True):
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            if want.dtype.kind == "f":
                largest = np.abs(want[np.isfinite(want)]).max(initial=0)
                np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)
            elif steps:
                np.testing.assert_allclose(got.astype(int), want.astype(int), rtol=0, atol=steps)
            else:
                np.testing.assert_array_equal(got, want)
