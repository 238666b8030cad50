"""Compares the final outputs of two models, for every entry point and on both sets of kernels."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tflopt.errors import InputError, ModelsDifferError
from tflopt.formats import dumps, load
from tflopt.ir import Array, DType, Format, Graph, Model, Tensor, dims
from tflopt.passes.circle.expand import EXPAND_CIRCLE_OPS
from tflopt.rewrite.engine import run_plan
from tflopt.rewrite.plan import make_plan
from tflopt.rewrite.session import Session, Settings
from tflopt.runtime.child import Child, RunError
from tflopt.runtime.litert import Call, Kernels, Source, run
from tflopt.targets import Limits, Target

FLOAT_TOLERANCE = 1e-4
HALF_TOLERANCE = 1e-2
QUANTIZED_STEPS = 2


@dataclass
class Verdict:
    compared: int = 0
    unchecked: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        head = "verified" if self.compared else "not verified"
        return "; ".join([head, *self.unchecked])


def verify(
    original: Path,
    candidate: Path,
    child: Child,
    session: Session | None = None,
    inputs: Path | None = None,
) -> Verdict:
    """Raises `ModelsDifferError`, or says what was compared and what could not be."""
    before, after = load(original), load(candidate)
    verdict = Verdict()
    tensors = (tensor for graph in before.graphs for tensor in graph.tensors)
    has_half = any(tensor.dtype is DType.FLOAT16 for tensor in tensors)
    if len(before.entry_graphs) != len(after.entry_graphs):
        raise ModelsDifferError("the models have different entry points")
    try:
        sources = [_runnable(before, original, child), _runnable(after, candidate, child)]
    except InputError as error:
        return Verdict(unchecked=[str(error)])
    for old, new in zip(before.entry_graphs, after.entry_graphs, strict=True):
        generator = np.random.default_rng(0)
        values = [_seeded(tensor, generator) for tensor in old.inputs]
        for kernels in Kernels:
            try:
                expected = child.call(run, sources[0], kernels, [_call(before, old, values)])[0]
            except RunError as error:
                verdict.unchecked.append(f"the original does not run on {kernels}: {error}")
                continue
            try:
                actual = child.call(run, sources[1], kernels, [_call(after, new, values)])[0]
            except RunError as error:
                raise ModelsDifferError(f"the result fails on {kernels}: {error}") from error
            for tensor, want, got in zip(old.outputs, expected, actual, strict=True):
                _compare(tensor, want, got, HALF_TOLERANCE if has_half else FLOAT_TOLERANCE)
            verdict.compared += 1
    return verdict


def _runnable(model: Model, path: Path, child: Child) -> Source:
    if model.format is Format.TFLITE:
        return path
    session = Session(model, Format.TFLITE, Target(model, Limits()), Settings(), child)
    run_plan(session, *make_plan(0, [EXPAND_CIRCLE_OPS], [], ""))
    return dumps(model, Format.TFLITE)


def _seeded(tensor: Tensor, generator: np.random.Generator) -> Array:
    shape = dims.hints(tensor.shape)
    if tensor.dtype is DType.STRING:
        return np.full(shape, b"text")
    if tensor.dtype.is_float:
        return np.asarray(generator.standard_normal(shape), tensor.dtype.numpy)
    low, high = tensor.dtype.limits if tensor.quant else (0, 1)
    return np.asarray(generator.integers(low, high + 1, shape), tensor.dtype.numpy)


def _call(model: Model, graph: Graph, inputs: list[Array]) -> Call:
    numbers = {tensor: number for number, tensor in enumerate(graph.tensors)}
    values = {numbers[t]: value for t, value in zip(graph.inputs, inputs, strict=False)}
    return Call(model.graphs.index(graph), values, [numbers[t] for t in graph.outputs])


def _compare(tensor: Tensor, want: Array, got: Array, tolerance: float) -> None:
    if (want.shape, want.dtype) != (got.shape, got.dtype):
        raise ModelsDifferError(f"output '{tensor.name}' has another shape or type")
    if want.dtype.kind == "f":
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        same = np.allclose(got, want, rtol=0, atol=tolerance * scale, equal_nan=True)
    elif tensor.quant:
        same = np.allclose(got.astype(int), want.astype(int), rtol=0, atol=QUANTIZED_STEPS)
    else:
        same = np.array_equal(got, want)
    if not same:
        raise ModelsDifferError(f"output '{tensor.name}' differs")
