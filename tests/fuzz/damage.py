"""Damages the recipes' files, to find a traceback, a hang or a huge allocation in the command.

Usage, in tests/: python -m fuzz.damage FILES [FIRST_SEED] [OPTION ...]
"""

import random
import resource
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from fuzz.cases import ENTRIES, built_recipe
from support.samples import altered
from tflopt.cli.main import cli
from tflopt.targets import TARGETS

_NUMBERS = (0, 0, 1, 2, 3, 5, -1, -1, -2, 127, 40_000, 2**31 - 1, -(2**31))
_REALS = (0.0, -1.0, 1e-40, 3e38, np.inf, np.nan)
_ADDRESS_SPACE = 4 << 30


def _with_other_bytes(content, rng):
    damaged = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 4))):
        # The structure comes first, and the bulk of the weights after it.
        at = rng.randrange(8, min(len(content), 6000))
        damaged[at] = rng.choice((0, 1, 2, 4, 127, 255))
    return bytes(damaged)


def _fields(table):
    for name, value in vars(table).items():
        items = value if isinstance(value, list) else [value]
        for inner in (item for item in items if hasattr(item, "Pack")):
            yield from _fields(inner)
        is_small = isinstance(value, np.ndarray) and 0 < value.size <= 64
        if is_small or (isinstance(value, int | float) and not name.endswith("OptionsType")):
            yield from [(table, name)] * (4 if is_small else 1)


def _other_value(value, rng):
    if isinstance(value, bool):
        return not value
    if not isinstance(value, np.ndarray):
        return rng.choice(_REALS if isinstance(value, float) else (0, 1, 2, 3, 9, 17, 127))
    if value.dtype == np.uint8 and value.size % 4 == 0:  # Axes, sizes or indices, most likely.
        return _other_value(value.view(np.int32), rng).view(np.uint8)
    if rng.random() < 0.25:
        return rng.choice((value[1:], value[::-1], np.tile(value, 2), value[:0])).copy()
    value = value.copy()
    choices = _REALS if value.dtype.kind == "f" else _NUMBERS
    value[rng.randrange(value.size)] = np.array(rng.choice(choices)).astype(value.dtype)
    return value


def _with_other_fields(content, rng):
    """The flatbuffer stays well formed, so the damage gets as far as the passes."""

    def change(model):
        for table, name in rng.sample(list(_fields(model)), rng.choice((1, 1, 2))):
            if np.size(value := getattr(table, name)):
                setattr(table, name, _other_value(value, rng))

    return altered(content, change)


def run_damaged(seed, folder, *options):
    """The command's status. Any exception would have reached the user as a traceback."""
    rng = random.Random(seed)
    content, own = built_recipe(rng.choice(list(ENTRIES)))
    is_tflite = content[4:8] == b"TFL3"
    damage = _with_other_fields if is_tflite and rng.random() < 0.7 else _with_other_bytes
    source = folder / "in"
    source.write_bytes(damage(content, rng))
    target = rng.choice(list(TARGETS)) if own.target == "portable" else own.target
    arguments = [str(source), str(folder / "out.tflite"), "-O3", "--target", target, *options]
    arguments += [f"--pass={name}" for name in own.passes if rng.random() < 0.5]
    return CliRunner().invoke(cli, arguments, catch_exceptions=False).exit_code


def main(count, first_seed=0, *options):
    resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
    statuses = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int(first_seed), int(first_seed) + int(count)):
            try:
                statuses[run_damaged(seed, Path(folder), *options)] += 1
            except Exception:
                statuses["traceback"] += 1
                print(f"FAULT with seed {seed}: {traceback.format_exc(-3)}", flush=True)
    print(dict(statuses))
    return bool(statuses["traceback"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
