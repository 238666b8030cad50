"""tflopt for Python programs. Failures are the exceptions of `tflopt.errors`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from tflopt import formats
from tflopt.errors import UsageError
from tflopt.ir import Format, Model
from tflopt.options import Choices, Options
from tflopt.pipeline import optimizing
from tflopt.report.data import report_data
from tflopt.runtime.child import Child
from tflopt.verify import Verdict
from tflopt.verify import verify as verify_files

__all__ = ["Model", "Optimized", "Verdict", "load", "optimize", "save", "to_bytes", "verify"]

Content = bytes | bytearray | memoryview
Source = str | os.PathLike[str] | Content | Model


class Optimized(NamedTuple):
    model: Model
    report: dict[str, Any]
    """What `--report` writes as JSON."""


def load(source: str | os.PathLike[str] | Content) -> Model:
    if isinstance(source, Content):
        return formats.loads(bytes(source))
    return formats.load(Path(source))


def optimize(source: Source, *, format: str | None = None, **choices: Unpack[Choices]) -> Optimized:
    """Gives a new, verified model, for the `format` "tflite" or "circle" or else the source's."""
    options = Options.of(**choices)
    if format not in (None, *Format):
        raise UsageError(f"there is no format '{format}'; try {', '.join(Format)}")
    with _scratch() as folder:
        path = _as_file(source, folder / "source")
        destination = folder / (f"result.{Format(format)}" if format else "result")
        with optimizing(path, destination, options) as result:
            report = report_data(result)
        return Optimized(formats.load(destination), report)


def verify(first: Source, second: Source, *, inputs: str | Path | None = None) -> Verdict:
    """Raises `ModelsDifferError`, or says what was checked."""
    with _scratch() as folder, Child() as child:
        paths = _as_file(first, folder / "first"), _as_file(second, folder / "second")
        return verify_files(*paths, child, inputs=Path(inputs) if inputs else None)


def save(model: Model, destination: str | os.PathLike[str]) -> None:
    """Replaces the file in one step. Its suffix picks the format."""
    path = Path(destination)
    with formats.replacing(path) as draft, draft.open("wb") as file:
        formats.dump(model, file, formats.format_for(path, model.format))


def to_bytes(model: Model) -> bytes:
    return formats.dumps(model, model.format)


@contextmanager
def _scratch() -> Iterator[Path]:
    # Windows cannot delete a file that a model still maps.
    with tempfile.TemporaryDirectory(prefix="tflopt-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _as_file(source: Source, spare: Path) -> Path:
    if isinstance(source, Model):
        save(source, spare)
    elif isinstance(source, Content):
        load(source)  # So that an error does not name the scratch file.
        spare.write_bytes(source)
    else:
        return Path(source)
    return spare
