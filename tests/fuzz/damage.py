"""Damages the recipes' files, to find a traceback, a hang or a huge allocation in the command.

Usage, in tests/: python -m fuzz.damage FILES [FIRST_SEED] [OPTION ...]
In place of the main job's options, `inspect`, `verify` or `bench` picks that command.
"""

import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
from click.testing import CliRunner

from fuzz.cases import ENTRIES, built_recipe
from support.samples import altered
from tflopt.cli.main import cli
from tflopt.runtime.child import Child
from tflopt.targets import TARGETS

_NUMBERS = (0, 0, 1, 2, 3, 5, -1, -1, -2, 127, 40_000, 2**31 - 1, -(2**31))
_REALS = (0.0, -1.0, 1e-40, 3e38, np.inf, np.nan)
_ADDRESS_SPACE = 4 << 30
_CPU_SECONDS = 10
_MOST_GROWTH_KB = 500_000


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


def damaged_job(seed, folder, *options):
    """Writes a damaged file, and gives the command's arguments."""
    rng = random.Random(seed)
    content, own = built_recipe(rng.choice(list(ENTRIES)))
    is_tflite = content[4:8] == b"TFL3"
    damage = _with_other_fields if is_tflite and rng.random() < 0.7 else _with_other_bytes
    source, whole = folder / "in", folder / "whole"
    source.write_bytes(damage(content, rng))
    target = rng.choice(list(TARGETS)) if own.target == "portable" else own.target
    match options:
        case ["inspect"]:
            return ["inspect", str(source), "--target", target]
        case ["bench"]:
            return ["bench", str(source), "--seconds", "0", "--profile"]
        case ["verify"]:
            whole.write_bytes(content)
            return ["verify", *rng.sample([str(source), str(whole)], 2)]
    arguments = [str(source), str(folder / "out.tflite"), "-O3", "--target", target, *options]
    return arguments + [f"--pass={name}" for name in own.passes if rng.random() < 0.5]


def run_damaged(seed, folder, *options):
    """The command's result. Any exception would have reached the user as a traceback."""
    arguments = damaged_job(seed, folder, *options)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return CliRunner().invoke(cli, arguments, catch_exceptions=False)


@contextmanager
def _made_quick():
    """Starting the runtime for each file would take most of the time, and so would huge inputs."""
    with Child(_CPU_SECONDS) as child, ExitStack() as stack:
        for module in ("pipeline", "report.inspection", "runtime.child"):
            stack.enter_context(mock.patch(f"tflopt.{module}.Child", lambda: nullcontext(child)))
        for module in ("runner", "samples"):
            stack.enter_context(mock.patch(f"tflopt.verify.{module}.MOST_VALUE_BYTES", 16 << 20))
        yield


class _Hang(BaseException):
    """No handler in tflopt may take it for its own."""


def _hang(number, frame):
    raise _Hang


def _peak_kb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _outcome(seed, folder, options):
    """A status or a kind of fault, and what was said."""
    peak = _peak_kb()
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
    try:
        result = run_damaged(seed, folder, *options)
    except (Exception, _Hang) as error:
        return "hang" if isinstance(error, _Hang) else "traceback", traceback.format_exc(-4)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    if _peak_kb() - peak > _MOST_GROWTH_KB:
        return "allocation", f"{_peak_kb() >> 10} MiB\n"
    if result.exit_code == 3 and len(result.stderr.splitlines()) != 1:
        return "several lines", result.stderr
    return result.exit_code, result.stderr


def main(count, first_seed=0, *options):
    resource.setrlimit(resource.RLIMIT_AS, (_ADDRESS_SPACE, _ADDRESS_SPACE))
    signal.signal(signal.SIGPROF, _hang)
    # A damaged file may well differ from the whole one, but not from its own result.
    fine = {0, 3, 4} if options == ("verify",) else {0, 3}
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder, _made_quick():
        for seed in range(int(first_seed), int(first_seed) + int(count)):
            outcome, said = _outcome(seed, Path(folder), options)
            outcomes[outcome] += 1
            if outcome not in fine:
                print(f"FAULT ({outcome}) with seed {seed}: {said}", end="", flush=True)
    print(dict(outcomes))
    return not fine.issuperset(outcomes)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
