"""The property: whatever LiteRT computes for a model, it computes for the rewritten one."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fuzz.eagerness import any_proposal
from fuzz.running import amplitude, as_changed, as_originally, draw_inputs, meaning, results
from tflopt.errors import InputError, UsageError
from tflopt.formats import dumps, loads
from tflopt.ir import DType, Format
from tflopt.ops.hybrid import is_hybrid
from tflopt.pipeline import rewrite
from tflopt.rewrite import Effect
from tflopt.runtime.child import RunError
from tflopt.verify import verify

EXACT, ROUNDED, HALF, HYBRID = 2e-5, 1e-4, 3e-3, 4 / 127


class Outcome(NamedTuple):
    kind: str
    """ "compared"; or "invalid", "unchanged" or "lossy", where there are no values to compare."""
    rewrites: list = ()


def rewritten(content, options, file_format, child):
    model = loads(content)
    return rewrite(model, Format(file_format), options, child, options.plan())


def check(case, child):
    before, options = case.build()
    try:
        original = loads(before)
        values = draw_inputs(original, case.seed)
        expected = meaning(before, original, values, child)
    except (RunError, InputError):
        return Outcome("invalid")
    if not all(np.isfinite(array).all() for arrays in expected for array in arrays):
        return Outcome("invalid")
    try:
        with any_proposal(case.seed) if case.eager else nullcontext():
            session = rewritten(before, options, case.format, child)
    except UsageError:  # A named interface pass found nothing to change.
        return Outcome("invalid")
    model, rewrites, changes = session.model, session.rewrites, session.interface_changes
    if not rewrites:
        return Outcome("unchanged")
    after = dumps(model, session.output_format)
    if not (options.passes or case.eager) and case.seed % 2:  # It doubles the cost.
        again = [done.rule for done in rewritten(after, options, case.format, child).rewrites]
        assert not again, f"a second run applies {again}"

    if any(done.effect is Effect.INTERFACE for done in rewrites):
        values = draw_inputs(model, case.seed)
        pairs = zip(values, original.main.inputs, strict=True)
        mapped = [as_originally(value, tensor, changes) for value, tensor in pairs]
        try:
            expected = meaning(before, original, mapped, child)
        except RunError:  # A mutation left the original unable to run at the size now fixed.
            return Outcome("invalid")
        # And back, because the new type may hold values that the old one does not.
        pairs = zip(mapped, original.main.inputs, strict=True)
        values = [as_changed(value, tensor, changes) for value, tensor in pairs]
    else:
        assert _interface(model) == _interface(original)
    if any(done.effect is Effect.LOSSY for done in rewrites):
        try:
            results(after, model, values, child)
        except RunError as error:
            assert "index out of bounds" in str(error)  # One pass assumes that there is none.
        return Outcome("lossy", rewrites)
    actual = results(after, model, values, child)
    for output, wanted, got in zip(original.main.outputs, expected, actual, strict=True):
        got = [as_originally(array, output, changes) for array in got]
        _compare(original, output, wanted, got, rewrites, amplitude(case.seed))
    if case.seed % 4 == 0:
        _verify(before, after, session, child)
    return Outcome("compared", rewrites)


def _verify(before, after, session, child):
    """The result is right, so a difference here is a false alarm."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "before"), Path(folder, "after")
        for path, content in zip(paths, (before, after), strict=True):
            path.write_bytes(content)
        verify(*paths, child, session)


def _interface(model):
    return [(t.name, t.dtype, t.quant) for t in model.main.inputs + model.main.outputs]


def _compare(model, output, wanted, got, rewrites, input_size=1):
    """Where the two sets of kernels disagree about the original, either may be matched.

    Rounding is in proportion to the output's size, or to the input's if a clamp hides that.
    """
    tensors = [tensor for graph in model.graphs for tensor in graph.tensors]
    roundings = sum(done.effect is Effect.ROUNDING for done in rewrites)
    steps = [t.quant.scale for t in tensors if t.quant and not t.is_literal]
    allowed = 0
    if output.quant or output.dtype.is_float:
        relative = HALF if any(t.dtype is DType.FLOAT16 for t in tensors) else ROUNDED
        # A dynamic-range layer rounds its input to 8 bits at run time.
        relative = HYBRID if any(map(is_hybrid, model.ops)) else relative
        allowed = (relative if roundings else EXACT) * np.abs(wanted[0]).max(initial=input_size)
        # Each quantized operator that is merged or moved to another kernel may shift one step.
        step = 1 if output.quant else max(steps, default=0)
        allowed = allowed * (not output.quant) + step * (1 + roundings)
    assert all(array.shape == wanted[0].shape for array in got), f"'{output.name}' changes shape"
    low, high = np.min(wanted, 0).astype(np.float64), np.max(wanted, 0).astype(np.float64)
    for array in got:
        error = np.maximum(low - array, array - high).max(initial=0)
        assert error <= allowed, f"'{output.name}' is off by {error:.3g}, over {allowed:.3g}"
