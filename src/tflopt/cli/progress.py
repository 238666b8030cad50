"""A progress bar for a terminal. It appears only once a run has taken a while."""

import sys
import threading
from typing import Self

import click

from tflopt.options import Options
from tflopt.pipeline import Watcher
from tflopt.rewrite.session import Session

_PATIENCE = 1.0
_REDRAW = 0.2
_WIDTH = 30
_STARTS = {"loading": 0.0, "rewriting": 0.1, "writing": 0.6, "verifying": 0.7}
_ERASE_LINE = "\r\x1b[K"


class Progress(Watcher):
    def __init__(self, options: Options) -> None:
        self._share = (_STARTS["writing"] - _STARTS["rewriting"]) / (len(options.plan().steps) + 2)
        self._label, self._done = "", 0.0
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def phase(self, name: str) -> None:
        self._label, self._done = name, _STARTS[name]

    def step(self, session: Session) -> None:
        self._done = min(self._done + self._share, _STARTS["writing"])

    def _paint(self) -> None:
        if self._finished.wait(_PATIENCE):
            return
        while not self._finished.is_set():
            bar = "#" * round(self._done * _WIDTH)
            click.echo(f"{_ERASE_LINE}[{bar:-<{_WIDTH}}] {self._label}", sys.stderr, nl=False)
            self._finished.wait(_REDRAW)
        click.echo(_ERASE_LINE, sys.stderr, nl=False)

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._finished.set()
        self._painter.join()
