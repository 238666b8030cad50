"""Puts each model in a folder to the GPU, Micro and Vela judges, before and after tflopt.

    python benchmarks/devices.py FOLDER [--check gpu micro portable] [--only NAME ...]

It needs the development dependencies, and for the GPU the Vulkan driver of docs/gpu.md.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.judges import Judges, ethos_u55_ops_on_cpu
from support.oracle import run_model, seeded_inputs
from support.rewriting import rewritten
from tflopt.errors import TfloptError
from tflopt.formats import loads
from tflopt.runtime.child import RunError
from tflopt.targets import TARGETS, Limits


def difference(expected, outputs):
    """The largest, as a share of its output's largest magnitude."""
    both = zip(expected, outputs, strict=True)
    pairs = ((a.astype(float).ravel(), b.astype(float).ravel()) for a, b in both)
    return max(np.abs(a - b).max() / max(np.abs(a).max(), 1e-30) for a, b in pairs)


def is_quantized(content):
    return any(tensor.quant for op in loads(content).ops for tensor in op.operands)


def on_device(name, content, judges, *passes):
    """Whether it runs before and after; then the difference from the CPU, or what is refused."""
    judge = getattr(judges, name)
    inputs = judges.call(seeded_inputs, content, 1)
    expected = judges.call(run_model, content, inputs)
    result = rewritten(content, *passes, level=2, target=name)
    before, after = judge(content, inputs), judge(result, inputs)
    refused = TARGETS[name](loads(result), Limits()).refusals()
    reasons = Counter(f"{entry.op.type_name}: {entry.reason}" for entry in refused)
    remarks = [f"{count} x {reason}" for reason, count in reasons.most_common(4)]
    if after.runs:
        remarks.insert(0, f"differs by {difference(expected, after.outputs):.1e}")
    elif not refused:
        remarks.append(f"the judge said: {after.log.splitlines()[-1]}")
    if before.runs:
        remarks.append(f"differed by {difference(expected, before.outputs):.1e}")
    return {name: (before.runs, after.runs)}, remarks


def check_gpu(content, judges):
    return on_device("gpu", content, judges, "freeze_shapes")


def check_micro(content, judges):
    return on_device("micro", content, judges) if is_quantized(content) else ({}, [])


def check_portable(content, judges):
    both = content, rewritten(content, level=2)
    inputs = judges.call(seeded_inputs, content, 1)  # Micro checks some types only as it runs.
    figures = {
        "portable on gpu": tuple(judges.gpu(model).runs for model in both),
        "portable on micro": tuple(judges.micro(model, inputs).runs for model in both),
    }
    if is_quantized(content) and (count := ethos_u55_ops_on_cpu(content)) is not None:
        figures["portable off the NPU"] = count, ethos_u55_ops_on_cpu(both[1])
    return figures, []


CHECKS = {"gpu": check_gpu, "micro": check_micro, "portable": check_portable}


def is_worse(before, after):
    return before > after if isinstance(before, bool) else after is None or after > before


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--only", nargs="+", default=[""], help="parts of file names")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.tflite"))
    results = {}
    with Judges() as judges:
        for path in (p for p in paths if any(part in p.name for part in arguments.only)):
            for check in arguments.check:
                try:
                    figures, remarks = CHECKS[check](path.read_bytes(), judges)
                except (RunError, TfloptError) as error:
                    figures, remarks = {}, [f"left out: {str(error)[:100]}"]
                for name, pair in figures.items():
                    results.setdefault(name, {})[path.stem] = pair
                shown = [f"{name} {old} -> {new}" for name, (old, new) in figures.items()]
                if shown or remarks:
                    print(f"{path.stem}: {'; '.join(shown + remarks)}", flush=True)
    worse = [(name, m) for name in results for m, pair in results[name].items() if is_worse(*pair)]
    for name, models in results.items():
        before, after = (sum(filter(None, side)) for side in zip(*models.values(), strict=True))
        print(f"{name}: {before} -> {after}, over {len(models)} models")
    for name, model in worse:
        print(f"WORSE: {model}, {name}")
    return bool(worse)


if __name__ == "__main__":
    sys.exit(main())
