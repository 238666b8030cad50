"""The kinds of value that options take."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem


class _OutputFile(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).endswith("/"):  # `Path` would drop the slash, and so name a file.
            self.fail(f"'{value}' names a folder; give the file's name", param, ctx)
        return super().convert(value, param, ctx)


PATH = click.Path(path_type=Path, readable=False)
OUTPUT_FILE = _OutputFile(path_type=Path, readable=False)
DEFAULT_LIST = Path("recipes.txt")

plugin_option = click.option(
    "--plugin", "plugins", metavar="FILE", type=PATH, multiple=True, help="Load your own passes."
)

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 2**10, "mi": 2**20, "gi": 2**30}


def _match(pattern: str, text: str, example: str) -> tuple[str, ...]:
    if not (match := re.fullmatch(pattern, text.strip(), re.IGNORECASE | re.DOTALL)):
        raise ValueError(f"'{text}' is not of the form {example}")
    return match.groups("")


def byte_count(text: str) -> int:
    number, unit = _match(r"([0-9]+(?:\.[0-9]+)?) *([kmg]i?)?b?", text, "4096, 300kB or 1.5MiB")
    return int(Decimal(number) * _UNITS[unit.lower()])


def release(text: str) -> tuple[int, int]:
    major, minor = _match(r"([0-9]+)\.([0-9]+)(?:\.[0-9]+)?", text, "2.9")
    return int(major), int(minor)


def named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    sizes = r"[\[(]? *([1-9][0-9]*(?: *[,x] *[1-9][0-9]*)*) *[\])]?"
    name, shape = _match(f"(.+)={sizes}", text, "NAME=1,224,224,3")
    return name, tuple(map(int, re.findall("[0-9]+", shape)))


def renaming(text: str) -> tuple[str, str]:
    old, new = _match("(.+)=(.+)", text, "OLD=NEW")
    return old, new


def complete_pass(ctx: click.Context, param: Any, typed: str) -> list[CompletionItem]:
    from tflopt.passes import PASSES
    from tflopt.plugins import load_plugins

    load_plugins()
    matching = (entry for name, entry in sorted(PASSES.items()) if name.startswith(typed))
    return [CompletionItem(entry.name, help=entry.summary) for entry in matching]


def complete_target(ctx: click.Context, param: Any, typed: str) -> list[str]:
    from tflopt.targets import TARGETS

    return [name for name in TARGETS if name.startswith(typed)]
