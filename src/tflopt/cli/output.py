"""Data goes to stdout and messages to stderr. Neither is ever coloured."""

import click

from tflopt.text import printable


def say(text: str) -> None:
    click.echo(printable(text), err=True)
