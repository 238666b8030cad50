"""The optimizers that speed.py compares, as commands, and what running one costs."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

TFLOPT = [sys.executable, "-m", "tflopt"]

# These would change the weights' type, or make operators that LiteRT cannot run.
_NOT_FOR_LITERT = ("fuse_instnorm", "fold_dequantize", "fold_densify")


class Optimizer(NamedTuple):
    name: str
    suffix: str
    commands: Callable[[Path, Path], list[list]]
    """From the model and the result's path."""


class Cost(NamedTuple):
    seconds: float
    """CPU time, child processes included."""
    megabytes: float
    """The peak resident memory of the largest process."""


def tflopt(level: int, verify: bool) -> Optimizer:
    options = [f"-O{level}", "--target", "cpu", *([] if verify else ["--no-verify"])]
    return Optimizer(f"tflopt -O{level}", ".tflite", lambda a, b: [[*TFLOPT, a, b, *options]])


def mlir(python: Path) -> Optimizer:
    script = Path(__file__).with_name("mlir_optimize.py")
    return Optimizer("MLIR optimizer", ".tflite", lambda a, b: [[python, script, a, b]])


def circle2circle() -> Optimizer:
    query = "from tflopt.recipes.builtin import BUILT_IN; print(*BUILT_IN['one_O1'])"
    group = subprocess.check_output([sys.executable, "-c", query], text=True).split()
    switches = [f"--{name}" for name in group if name not in _NOT_FOR_LITERT]

    def commands(source: Path, result: Path) -> list[list]:
        if source.suffix == ".circle":
            return [["circle2circle", *switches, source, result]]
        converted = result.with_suffix(".in.circle")
        return [["tflite2circle", source, converted], *commands(converted, result)]

    return Optimizer("circle2circle", ".circle", commands)


def run(optimizer: Optimizer, source: Path, result: Path) -> Cost | str:
    """Its cost, or else the last line that it printed."""
    seconds = kilobytes = 0.0
    for command in optimizer.commands(source, result):
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                log.seek(0)
                return (log.read().splitlines() or [f"status {process.returncode}"])[-1][:200]
        seconds += usage.ru_utime + usage.ru_stime
        kilobytes = max(kilobytes, usage.ru_maxrss)
    return Cost(seconds, kilobytes / 1024)
