"""Reads a recipe list: `Add(NAME PASS first second ...)`, in CMake's syntax."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from tflopt.errors import InputError, UsageError
from tflopt.recipes.builtin import BUILT_IN

_TOKEN = re.compile(
    r"""\#\[(?P<level>=*)\[.*?\](?P=level)\] | \#[^\n]* | \s+
      | "(?P<quoted>[^"\n]*)" | (?P<word>[()] | [^\s()\#"]+ | ")""",
    re.VERBOSE | re.DOTALL,
)


class Entry(NamedTuple):
    name: str
    passes: tuple[str, ...]
    listed_in: Path
    line: int

    @property
    def place(self) -> str:
        return f"{self.listed_in}:{self.line}"


class _Token(NamedTuple):
    text: str
    line: int
    is_quoted: bool

    def spells(self, syntax: str) -> bool:
        return not self.is_quoted and self.text.lower() == syntax


def read_entries(path: Path) -> dict[str, Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from error
    entries: dict[str, Entry] = {}
    tokens = _tokens(text)
    for command in tokens:
        entry = _entry(command, tokens, path)
        if first := entries.get(entry.name):
            raise UsageError(f"{entry.place}: '{entry.name}' is already on line {first.line}")
        entries[entry.name] = entry
    if not entries:
        raise InputError(f"{path} has no entry")
    return entries


def find_entry(entries: dict[str, Entry], name: str, path: Path) -> Entry:
    if name not in entries:
        nearest = "".join(f"; did you mean '{n}'?" for n in get_close_matches(name, entries, n=1))
        raise UsageError(f"{path} has no recipe '{name}'{nearest}")
    return entries[name]


def passes_of(name: str, path: Path) -> tuple[str, ...]:
    """The passes of a built-in recipe, or else of a line in the list."""
    return BUILT_IN.get(name) or find_entry(read_entries(path), name, path).passes


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for match in _TOKEN.finditer(text):
        if match["word"] or match["quoted"] is not None:
            yield _Token(match["word"] or match["quoted"], line, not match["word"])
        line += match[0].count("\n")


def _entry(command: _Token, tokens: Iterator[_Token], path: Path) -> Entry:
    def error(token: _Token, problem: str) -> UsageError:
        return UsageError(f"{path}:{token.line}: {problem}")

    opening = next(tokens, command)
    if not (command.spells("add") and opening.spells("(")):
        raise error(command, f"expected Add(NAME PASS ...), but found '{command.text}'")
    words: list[_Token] = []
    while not (token := next(tokens, opening)).spells(")"):
        if token.spells("("):
            raise error(command, "this entry has no closing ')'")
        if token.spells('"'):
            raise error(token, "a quotation mark is not closed")
        words.append(token)
    if not words or not words[0].text or words[0].text == "PASS":
        raise error(command, "the entry has no name")
    if len(words) > 1 and not words[1].spells("pass"):
        raise error(words[1], f"expected PASS after the name, but found '{words[1].text}'")
    # In CMake a semicolon separates too.
    passes = tuple(name for word in words[2:] for name in word.text.replace(";", " ").split())
    return Entry(words[0].text, passes, path, command.line)
