"""Runs a model on something that is not tflopt, and carries values across a changed interface."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fuzz.retyping import with_float_weights
from support.reference import run_reference
from tflopt.formats import dumps, loads
from tflopt.ir import DType, Format, Kind, dims
from tflopt.ir.perms import invert
from tflopt.ops.hybrid import is_hybrid
from tflopt.passes.circle.expand import EXPANDABLE
from tflopt.runtime.child import Child, RunError
from tflopt.runtime.litert import Call, Kernels, run
from tflopt.targets.in_place import premature_overwrites

_HANG_SECONDS = 20  # LiteRT loops for ever on some mutated models.


@contextmanager
def oracle_child():
    """A child that can import the tests' own functions.

    Its `spare` loads TensorFlow, which is too slow to do again after each crash of LiteRT.
    """
    paths = [str(Path(__file__).parents[1]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    with Child(_HANG_SECONDS, environment) as child, Child(environment=environment) as child.spare:
        yield child


def amplitude(seed):
    """Some inputs are large enough to reach the clamps."""
    return 4 if seed % 5 == 0 else 1


def draw_inputs(model, seed):
    generator, values = np.random.default_rng(seed), []
    for tensor in model.main.inputs:
        sizes = zip(dims.signature(tensor.shape), dims.hints(tensor.shape), strict=True)
        shape = [hint + 2 if size == -1 else size for size, hint in sizes]
        is_signed = tensor.dtype in (DType.INT32, DType.INT64) and not _is_index(tensor)
        low, high = tensor.dtype.limits if tensor.quant else (-9, 9) if is_signed else (0, 1)
        if tensor.dtype.is_float:
            drawn = generator.standard_normal(shape) * amplitude(seed)
        else:
            drawn = generator.integers(low, high + 1, shape)
        values.append(np.asarray(drawn, tensor.dtype.numpy))
    return values


def _is_index(tensor):
    return any(t.dtype.is_float for op in tensor.graph.ops for t in op.outputs)


def meaning(content, model, values, child):
    """Like `results`, with those that a dynamic-range model gives in float as one more answer."""
    outputs = _despite_faults(content, model, values, child)
    if any(map(is_hybrid, model.ops)):
        exact = with_float_weights(loads(content))
        more = _despite_faults(dumps(exact, exact.format), exact, values, child)
        return [[*arrays, others[-1]] for arrays, others in zip(outputs, more, strict=True)]
    return outputs


def _despite_faults(content, model, values, child):
    """Right where LiteRT overwrites a tensor or XNNPACK forgets axes."""
    if any(premature_overwrites(model.main.ops)):
        return child.spare.call(_by_operator, content, values)
    outputs = results(content, model, values, child)
    if any(arrays[0].size != arrays[-1].size for arrays in outputs):
        raise RunError("the kernels disagree about an empty slice")
    if any(arrays[0].shape != arrays[-1].shape for arrays in outputs):
        return [arrays[-1:] for arrays in outputs]
    return outputs


def results(content, model, values, child):
    """For each output, its values on every set of kernels that can run the model."""
    if any(op.kind is Kind.CUSTOM or op.kind in EXPANDABLE for op in model.ops):
        return child.spare.call(_by_operator, content, values)
    if content[4:8] != b"TFL3":
        content = dumps(model, Format.TFLITE)
    numbers = {tensor: number for number, tensor in enumerate(model.main.tensors)}
    given = {numbers[tensor]: v for tensor, v in zip(model.main.inputs, values, strict=True)}
    call = Call(0, given, [numbers[tensor] for tensor in model.main.outputs])
    return child.call(_on_litert, content, call)


def _by_operator(content, values):
    return [[array] for array in run_reference(loads(content), values)]


def _on_litert(content, call):
    return list(zip(*(run(content, kernels, [call])[0] for kernels in Kernels), strict=True))


def as_originally(value, tensor, changes):
    """What the result has in the place of `tensor`, in the type and layout of `tensor`."""
    for _, before, after, perm, _ in reversed(changes):
        if before.name == tensor.name:
            value = _converted(value, after, before, perm and invert(perm))
    return value


def as_changed(value, tensor, changes):
    """The other way."""
    for change in changes:
        if change.before.name == tensor.name:
            value = _converted(value, change.before, change.after, change.perm)
    return value


def _converted(value, source, result, perm):
    value = source.quant.dequantize(value) if source.quant else value
    value = value.transpose(perm) if perm else value
    value = result.quant.quantize(value, result.dtype) if result.quant else value
    return value.astype(result.dtype.numpy)
