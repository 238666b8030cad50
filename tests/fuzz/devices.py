"""The property on a device: it gets right what its table takes, and no level loses a model there.

Usage, in tests/: python -m fuzz.devices gpu|micro GRAPHS [SEED]
"""

import random
import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fuzz.__main__ import main
from fuzz.check import ROUNDED, Outcome, rewritten
from fuzz.running import draw_inputs, meaning
from support.judges import Judges
from tflopt.errors import InputError, UsageError
from tflopt.formats import dumps, loads
from tflopt.ir import Constant, DType, Format, Kind, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.inference import infer_shapes
from tflopt.options import Options
from tflopt.passes.memory.packing import Packing
from tflopt.passes.memory.plan import unplannable
from tflopt.recipes import Sketch
from tflopt.runtime.child import Child, RunError
from tflopt.targets import TARGETS, Limits
from tflopt.targets.arena import PLAN, Demand, encode_plan

DEVICES = ("gpu", "micro")


class Trial(NamedTuple):
    """One device, with LiteRT's CPU kernels in `child` to say what is right."""

    device: str
    judges: Judges
    child: Child

    def check(self, case):
        """Only "ran" and its kin count a result whose values on the device were compared."""
        before, options = case.build()
        options = replace(options, target=self.device if case.seed % 3 else "portable")
        if not self._is_valid(before, case.seed):
            return Outcome("invalid")
        if self.device == "micro" and case.seed % 5 < 2:
            before = self._planned(before, case.seed)
        try:
            session = rewritten(before, options, "tflite", self.child)
        except UsageError:  # A named interface pass found nothing to change.
            return Outcome("invalid")
        after = dumps(session.model, Format.TFLITE)
        if session.interface_changes and not self._is_valid(after, case.seed):
            return Outcome("invalid")  # The model holds only at another batch size.
        if refusals := TARGETS[self.device](_inferred(after), Limits()).refusals():
            # A named pass overrides the target's caution, and so does meeting a limit.
            limits = options.settings.limits
            is_forced = options.passes or any(map(limits.refusal, loads(before).ops))
            if not is_forced and not self.fault(before, case.seed):
                fault = self.fault(after, case.seed)
                assert not fault, f"lost, as {refusals[0].reason}: {fault}"
            return Outcome("refused", session.rewrites)
        fault = self.fault(after, case.seed)
        assert not fault, f"taken, but {fault}"
        if self.device != "micro" or PLAN not in dict(session.model.metadata):
            return Outcome("ran", session.rewrites)
        self.check_plan(after, case.seed)
        is_loaded = PLAN in dict(loads(before).metadata)
        return Outcome("ran, planned again" if is_loaded else "ran, planned", session.rewrites)

    def fault(self, content, seed):
        """What the device does to this file that LiteRT's CPU kernels do not."""
        model = loads(content)
        values = _inputs(model, seed)
        ruling = self._run(content, values)
        if not ruling.runs:
            return f"it does not run: {ruling.log[-150:]}"
        if error := _error(model.main.outputs, self._expected(content, values), ruling.outputs):
            return self._unexplained(content, values, ruling.outputs, error)
        return None

    def _unexplained(self, content, values, outputs, error):
        """Later layers magnify a rounding, so each operator is judged on the device's own operands.

        That counts only if the device gives the same outputs while it shows those operands.
        """
        shown = self._run(_showing_all(content), values)
        model = _inferred(content)
        graph, made = model.main, _unbound_results(model)
        if not shown.runs or _error(graph.outputs, [[array] for array in outputs], shown.outputs):
            return error
        copies = zip(made, shown.outputs[len(outputs) :], strict=True)
        seen = {tensor: array.reshape(dims.hints(tensor.shape)) for tensor, array in copies}
        seen |= zip(graph.inputs, values, strict=True)
        ops = dict.fromkeys(tensor.producer for tensor in made)
        masks = [_excused(tensor.producer, seen) for tensor in made]
        for tensor in made:
            graph.detach(tensor)
        graph.set_interface([*graph.inputs, *made], [t for op in ops for t in op.outputs])
        got = [seen[tensor] for tensor in made]
        try:
            expected = self._expected(dumps(model, Format.TFLITE), values + got)
        except RunError:
            return error
        rows = zip(masks, expected, got, strict=True)
        got = [np.where(mask, cpu[0], own) if np.any(mask) else own for mask, cpu, own in rows]
        return _error(graph.outputs, expected, got)

    def check_plan(self, content, seed):
        model = loads(content)
        model.metadata, values = [], _inputs(model, seed)
        planned, plain = (self._run(c, values) for c in (content, dumps(model, Format.TFLITE)))
        for first, second in zip(planned.outputs, plain.outputs, strict=True):
            assert first.tobytes() == second.tobytes(), "the memory plan changes the results"

    def _planned(self, content, seed):
        """An earlier run's result. It has a plan even where Micro's own is as small."""
        options = Options(random.Random(seed).choice((0, 0, 1, 2)), target="micro")
        model = rewritten(content, options, "tflite", self.child).model
        if PLAN not in dict(model.metadata) and not unplannable(model):
            model.metadata.append((PLAN, encode_plan(model, Packing(Demand(model)).offsets())))
        return dumps(model, Format.TFLITE)

    def _is_valid(self, content, seed):
        try:
            model = loads(content)
            if any(spec_of(op).circle_only and not op.input.dtype.is_float for op in model.ops):
                return False  # No kernel takes it, and no .tflite file can hold it.
            self._on_cpu(content, model, _inputs(model, seed))
        except (RunError, InputError):
            return False
        return True

    def _run(self, content, values):
        return getattr(self.judges, self.device)(content, values)

    def _expected(self, content, values):
        """A dynamic-range layer rounds its input on the CPU only, so it gets float weights."""
        model = loads(content)
        for op in filter(is_hybrid, model.ops):
            if (weights := op.inputs[spec_of(op).weights.filter]).is_literal:
                op.graph.redirect(weights, Tensor.holding(Constant.of(weights.constant.real)))
        return self._on_cpu(dumps(model, Format.TFLITE), model, values)

    def _on_cpu(self, content, model, values):
        expected = meaning(content, model, values, self.child)
        if not all(np.isfinite(array).all() for arrays in expected for array in arrays):
            raise RunError("the results are not finite")
        return expected


def _inferred(content):
    model = loads(content)
    infer_shapes(model)
    return model


def _inputs(model, seed):
    """A device runs dynamic axes at their stored sizes."""
    pairs = zip(model.main.inputs, draw_inputs(model, seed), strict=True)
    return [np.array(value[tuple(map(slice, dims.hints(t.shape)))]) for t, value in pairs]


def _unbound_results(model):
    """Every computed tensor, free to join the interface."""
    model.signatures, model.metadata = [], []
    made = [t for op in model.main.ops for t in op.outputs if not t.is_constant]
    for tensor in made:
        tensor.forget_stored_shape()
    return made


def _showing_all(content):
    """With a copy of each result as a further output.

    The GPU rounds a tie one way in an output, and another way for the operators that read it.
    """
    model, m = _inferred(content), Sketch()
    copies = [m.copy(t, dims.hints(t.shape) or (1,)) for t in _unbound_results(model)]
    for op in m.staged:
        model.main.add(replace(op, position=sys.maxsize))
    model.main.set_interface(model.main.inputs, [*model.main.outputs, *copies])
    return dumps(model, Format.TFLITE)


def _excused(op, values):
    """Where an operator on quantized operands may differ from the CPU kernels."""
    is_comparison = op.output.dtype is DType.BOOL and len(op.inputs) == 2
    if not ((is_comparison or op.kind is Kind.DIV) and all(t.quant for t in op.inputs)):
        return False
    x, y = (t.constant.real if t.is_constant else t.quant.dequantize(values[t]) for t in op.inputs)
    if is_comparison:  # The GPU holds equal steps as floats, which may differ in the last bit.
        return np.isclose(x, y, 1e-6, 1e-6)
    # It has the true quotient. The CPU's shift overflows for one far below a step.
    return values[op.output] == op.output.quant.quantize(x / y, op.output.dtype)


def _error(tensors, expected, arrays):
    """The first that is over one rounding away from both sets of CPU kernels."""
    for tensor, wanted, got in zip(tensors, expected, arrays, strict=False):
        name = f"{tensor.producer.type_name if tensor.producer else ''} '{tensor.name}'"
        if got.size != wanted[0].size:
            return f"{name} has the shape {got.shape}, not {wanted[0].shape}"
        low, high = (f(wanted, 0).astype(np.float64).ravel() for f in (np.min, np.max))
        error = np.maximum(low - got.ravel(), got.ravel() - high).max(initial=0)
        allowed = ROUNDED * np.abs(high).max(initial=1) if tensor.dtype.is_float else 0
        if not error <= (allowed := 1 if tensor.quant else allowed):
            return f"{name} is off by {error:.3g}, over {allowed:.3g}"
    return None


def long_mode(device, graphs, first_seed=0):
    with Judges() as judges:
        return main(
            graphs, first_seed, lambda case, child: Trial(device, judges, child).check(case)
        )


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in DEVICES:
        sys.exit(__doc__)
    sys.exit(long_mode(sys.argv[1], *map(int, sys.argv[2:])))
