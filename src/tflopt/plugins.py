"""Users' own passes: Python files, and modules that are named by an entry point."""

import runpy
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path

from tflopt.errors import UsageError
from tflopt.passes import PASSES
from tflopt.rewrite.rules import RULES

ENTRY_POINT_GROUP = "tflopt.passes"


def load_plugins(paths: tuple[Path, ...] = ()) -> None:
    """The installed ones, then these files. Each is loaded once, however often this is called."""
    _load_installed()
    for path in paths:
        _load_file(path.resolve())


@cache
def _load_installed() -> None:
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        _load(entry.name, entry.load)


@cache
def _load_file(path: Path) -> None:
    _load(str(path), partial(runpy.run_path, str(path)))


def _load(name: str, execute: Callable[[], object]) -> None:
    """A plugin that fails leaves nothing behind."""
    passes, rules = dict(PASSES), list(RULES)
    try:
        _register(name, execute)
    except UsageError:
        PASSES.clear()
        PASSES.update(passes)
        RULES[:] = rules
        raise


def _register(name: str, execute: Callable[[], object]) -> None:
    try:
        execute()
    except Exception as error:
        raise UsageError(f"the plugin {name} failed: {type(error).__name__}: {error}") from error
    if unmatched := {owner for rule in RULES for owner in rule.passes} ^ PASSES.keys():
        raise UsageError(
            f"the plugin {name} needs both declare() and a rule for '{min(unmatched)}'"
        )
