"""Writes the files of `--report`."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from tflopt.errors import UsageError
from tflopt.formats import replacing
from tflopt.pipeline import Result
from tflopt.report.data import report_data
from tflopt.report.figures import Data
from tflopt.report.page import page

_RENDERERS: dict[str, Callable[[Data], str]] = {
    ".json": lambda report: json.dumps(report, indent=2, allow_nan=False) + "\n",
    ".html": page,
}


def check_report_paths(paths: Sequence[Path], *models: Path) -> None:
    for path in paths:
        if path.suffix.lower() not in _RENDERERS:
            raise UsageError(f"the report {path} must end in .json or .html")
        if path.resolve() in [model.resolve() for model in models]:
            raise UsageError(f"the report {path} would overwrite a model")


def write_reports(paths: Sequence[Path], result: Result) -> None:
    """All or none."""
    report = report_data(result) if paths else {}
    with ExitStack() as stack:
        for path in paths:
            text = _RENDERERS[path.suffix.lower()](report)
            draft = stack.enter_context(replacing(path))
            draft.write_text(text, encoding="utf-8", errors="backslashreplace")
