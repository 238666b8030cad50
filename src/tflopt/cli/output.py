"""Data goes to stdout and messages to stderr. Neither is ever coloured."""

import sys

import click

from tflopt.errors import OutputError
from tflopt.text import printable


def say(text: str) -> None:
    """A message that nobody can read does not change the exit status."""
    try:
        click.echo(printable(text), err=True)
    except OSError:
        sys.stderr = None  # Or else Python fails on it again at exit.


def show(text: str) -> None:
    try:
        click.echo(text)
    except BrokenPipeError:  # As under `head`. Click exits quietly.
        raise
    except OSError as error:
        sys.stdout = None
        raise OutputError(f"cannot write to stdout: {error.strerror}") from error
