"""Plants faults in random layers of real networks, and counts those that verification catches.

Each fault is verified alone, and again after a level has merged its layer with the neighbours.

Usage, in tests/: python -m fuzz.planting LAYERS_PER_MODEL LEVEL TARGET MODEL ...
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from support.faults import (
    CULPRIT,
    FAULTS,
    edit_step,
    other_activation,
    saved,
    shared_child,
    shifted_padding,
    swapped_filters,
)
from tflopt.errors import InputError, ModelsDifferError
from tflopt.formats import load
from tflopt.ir import Kind
from tflopt.ir.op import CLAMPS
from tflopt.options import Options
from tflopt.pipeline import rewrite
from tflopt.rewrite import Effect
from tflopt.rewrite.clamps import intersect, representable
from tflopt.verify import verify


def _layers(model):
    kinds = Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, Kind.FULLY_CONNECTED
    return [
        op
        for op in model.main.ops
        if op.kind in kinds and op.is_plain and op.output.shape[-1:] != (1,)
        if len(op.operands) == 3 and all(tensor.constant for tensor in op.operands[1:])
    ]


def _fits(fault, op):
    """Whether the fault changes what the layer can compute."""
    if fault is other_activation:
        own = intersect(CLAMPS[op.activation], representable(op.output))
        new = intersect(CLAMPS["RELU_N1_TO_1"], representable(op.output))
        return not np.allclose(own, new, atol=4 * op.output.quant.scale if op.output.quant else 0)
    if fault is swapped_filters:
        axis = 3 if op.kind is Kind.DEPTHWISE_CONV_2D else 0
        return not np.array_equal(*(op.inputs[1].constant.stored.take(i, axis) for i in (0, 1)))
    if fault is not shifted_padding:
        return op.inputs[1].constant.real.any()
    window = op.options.get("padding"), op.options.get("stride_h"), op.inputs[1].shape[1:3]
    return window in (("SAME", 1, (3, 3)), ("SAME", 1, (5, 5))) and op.options["stride_w"] == 1


def outcome(path, serial, fault, options, folder):
    """It is "reported" if the verdict names the culprit's region as not checked."""
    model, plan = load(path), options.plan()
    step = edit_step(CULPRIT, Effect.ROUNDING, lambda model: _by_serial(model, serial), fault)
    plan = plan._replace(steps=[step, *plan.steps])
    session = rewrite(model, model.format, options, shared_child(), plan)
    try:
        verdict = verify(path, saved(model, folder / "result"), shared_child(), session)
    except ModelsDifferError:
        return "caught"
    return "reported" if any(CULPRIT in r.passes for r in verdict.unchecked) else "missed"


def _by_serial(model, serial):
    return next(op for op in model.main.ops if op.serial == serial)


def _plantings(path, count):
    try:
        layers, rng = _layers(load(path)), random.Random(path.name)
    except InputError:
        return
    for fault in FAULTS:
        fitting = [op for op in layers if _fits(fault, op)]
        yield from ((op, fault) for op in rng.sample(fitting, min(count, len(fitting))))


def main(count, level, target, *paths):
    totals = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for path in map(Path, paths):
            for op, fault in _plantings(path, int(count)):
                runs = Options(0), Options(int(level), target=target)
                found = [outcome(path, op.serial, fault, run, Path(folder)) for run in runs]
                totals[fault.__name__, *found] += 1
                if set(found) != {"caught"}:
                    print(path.name, op.serial, op.kind, fault.__name__, *found, flush=True)
    for key, number in sorted(totals.items()):
        print(f"{number:>5}", *key)


if __name__ == "__main__":
    main(*sys.argv[1:])
