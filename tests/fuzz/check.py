"""The property: whatever LiteRT computes for a model, it computes for the rewritten one."""

import numpy as np

from tflopt.errors import InputError
from tflopt.formats import dumps, loads
from tflopt.ir import DType, Format, dims
from tflopt.ops import spec_of
from tflopt.options import Options
from tflopt.pipeline import rewrite
from tflopt.rewrite import Effect
from tflopt.runtime.child import RunError
from tflopt.runtime.litert import Call, Kernels, run

EXACT, ROUNDED, HALF, HYBRID = 2e-5, 2e-4, 1e-2, 4 / 127


def _inputs(model, seed):
    generator, values = np.random.default_rng(seed), []
    for tensor in model.main.inputs:
        shape = [3 if size == -1 else size for size in dims.signature(tensor.shape)]
        low, high = tensor.dtype.limits if tensor.quant else (0, 1)
        is_float = tensor.dtype.is_float
        drawn = (
            generator.standard_normal(shape)
            if is_float
            else generator.integers(low, high + 1, shape)
        )
        values.append(np.asarray(drawn, tensor.dtype.numpy))
    return values


def _results(content, model, values, kernels, child):
    numbers = {tensor: number for number, tensor in enumerate(model.main.tensors)}
    given = {numbers[tensor]: v for tensor, v in zip(model.main.inputs, values, strict=True)}
    call = Call(0, given, [numbers[tensor] for tensor in model.main.outputs])
    return child.call(run, content, kernels, [call])[0]


def _interface(model):
    return [(t.name, t.dtype, t.quant) for t in model.main.inputs + model.main.outputs]


def _rewritten(content, options, child):
    model = loads(content)
    session = rewrite(model, Format.TFLITE, options, child, options.plan())
    return dumps(model, Format.TFLITE), model, session.rewrites


def check(case, child):
    """The rewrites that were made, or None if the model does not run to begin with."""
    before, options = case.build()
    try:
        original = loads(before)
        values = _inputs(original, case.seed)
        expected = [_results(before, original, values, kernels, child) for kernels in Kernels]
    except (RunError, InputError):
        return None
    if not all(np.isfinite(array).all() for results in expected for array in results):
        return None
    after, model, rewrites = _rewritten(before, options, child)
    assert _interface(model) == _interface(original)
    actual = [_results(after, model, values, kernels, child) for kernels in Kernels]
    if not any(done.effect is Effect.LOSSY for done in rewrites):
        for index in range(len(original.main.outputs)):
            wanted, got = ([results[index] for results in side] for side in (expected, actual))
            _compare(original, index, wanted, got, rewrites)
    if not options.passes:
        again = Options(options.level, target=options.target)
        assert _rewritten(after, again, child)[0] == after, "a second run changes the model"
    return rewrites


def _is_hybrid(op):
    weights = spec_of(op).weights
    return weights and op.inputs[weights.filter].quant and op.output.dtype.is_float


def _compare(model, index, wanted, got, rewrites):
    """Where the two sets of kernels disagree about the original, either may be matched."""
    tensors, output = model.main.tensors, model.main.outputs[index]
    roundings = sum(done.effect is Effect.ROUNDING for done in rewrites)
    steps = [t.quant.scale for t in tensors if t.quant and not t.is_literal]
    allowed = 0
    if output.quant or output.dtype.is_float:
        relative = HALF if any(t.dtype is DType.FLOAT16 for t in tensors) else ROUNDED
        # A dynamic-range layer rounds its input to 8 bits at run time.
        relative = HYBRID if any(map(_is_hybrid, model.ops)) else relative
        allowed = (relative if roundings else EXACT) * np.abs(wanted[0]).max(initial=1)
        # Each quantized operator that is merged or moved to another kernel may shift one step.
        step = 1 if output.quant else max(steps, default=0)
        allowed = allowed * (not output.quant) + step * (1 + 2 * roundings) * bool(rewrites)
    assert all(array.shape == wanted[0].shape for array in got), f"'{output.name}' changes shape"
    low, high = (f(*(w.astype(np.float64) for w in wanted)) for f in (np.minimum, np.maximum))
    for array in got:
        error = np.maximum(low - array, array - high).max(initial=0)
        assert error <= allowed, f"'{output.name}' is off by {error:.3g}, over {allowed:.3g}"
