"""Models on disk: mapped for reading, and replaced in one step."""

import mmap
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tflopt.errors import InputError, OutputError
from tflopt.formats.mapping import map_file, release_mapped_pages
from tflopt.formats.reader import read_model
from tflopt.formats.schema import IDENTIFIERS
from tflopt.formats.strangers import what_it_is
from tflopt.ir import Format, Model


def load(path: Path) -> Model:
    try:
        model = loads(map_file(path))
        release_mapped_pages()
        return model
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"cannot use {path}: {error}") from error


def loads(content: bytes | mmap.mmap) -> Model:
    for file_format, identifier in IDENTIFIERS.items():
        if content[4:8] == identifier:
            return read_model(memoryview(content), file_format)
    raise InputError(what_it_is(content[:64]))


def format_for(path: Path, otherwise: Format) -> Format:
    return Format.__members__.get(path.suffix[1:].upper(), otherwise)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a new file beside `path`, which takes its place only if the block succeeds."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".tflopt-{secrets.token_hex(6)}")
    try:
        if target.exists() and not target.is_file():
            raise OutputError(f"cannot write {path}: it is not a regular file")
        try:
            draft.touch(exist_ok=False)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            if draft.exists():
                draft.unlink()
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
