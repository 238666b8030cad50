"""Measures each model's arena on tflite-micro, before and after `--target micro`.

    python benchmarks/arena.py FOLDER [--only NAME ...]

It fails if an arena grows, a result changes, or tflopt misjudges the arena.
"""

import argparse
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.judges import Judges
from support.oracle import seeded_inputs
from support.rewriting import rewritten
from tflopt.formats import loads
from tflopt.ops.work import multiply_accumulates
from tflopt.targets.arena import planned_arena

LARGE = 64 << 10
MEMORY_PASSES = ("run_in_stripes", "order_for_memory", "plan_memory")
COLUMNS = "Model", "Before", "-O2", "-O3", "Ratio", "With tail", "More MACs", "Largest difference"


def total(ruling):
    return int(re.search(r"Arena allocation total (\d+)", ruling.log)[1])


def difference(first, second):
    pairs = zip(first.outputs, second.outputs, strict=True)
    return max(np.abs(a.astype(float) - b).max() for a, b in pairs)


def macs(content):
    return sum(map(multiply_accumulates, loads(content).ops))


def measure(content, judges):
    """The arenas before and after, the table's row, and what is wrong."""
    inputs = judges.call(seeded_inputs, content, None)
    if not (before := judges.micro(content, inputs)).runs:
        return None
    plain = rewritten(content, level=3, target="micro", skip=MEMORY_PASSES)
    models = [plain, *(rewritten(content, level=level, target="micro") for level in (2, 3))]
    unplanned, ordered, after = rulings = [judges.micro(model, inputs) for model in models]
    judged = zip([content, *models], [before, *rulings], strict=True)
    faults = {
        "the arena grew": max(ordered.arena, after.arena) > before.arena,
        "the memory passes changed a result": difference(unplanned, after),
        "the arena was misjudged": any(planned_arena(loads(m)) != r.arena for m, r in judged),
        "a second run changed it": rewritten(models[2], level=3, target="micro") != models[2],
    }
    row = [f"{ruling.arena:,}" for ruling in (before, ordered, after)]
    row += [f"{after.arena / before.arena:.2f}", f"{total(after) / total(before):.2f}"]
    row += [f"{macs(models[2]) / max(macs(plain), 1) - 1:.1%}", f"{difference(before, after):.2g}"]
    return before.arena, after.arena, row, [fault for fault in faults if faults[fault]]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="parts of file names")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.tflite"))
    print(f"| {' | '.join(COLUMNS)} |\n|{'---|' * len(COLUMNS)}")
    ratios, faults = [], []
    with Judges() as judges:
        for path in (p for p in paths if any(part in p.name for part in arguments.only)):
            content = path.read_bytes()
            if judges.micro(content).runs and (measured := measure(content, judges)):
                before, after, row, wrong = measured
                print(f"| {' | '.join([path.stem, *row])} |", flush=True)
                ratios += [after / before] * (before > LARGE)
                faults += [f"{path.stem}: {fault}" for fault in wrong]
    if ratios:
        print(f"\nGeometric mean of the {len(ratios)} above 64 KiB: {geometric_mean(ratios):.2f}")
    print(*faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
