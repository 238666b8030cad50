"""Data goes to stdout and messages to stderr."""

import click


def printable(text: str) -> str:
    """Control characters in a model's names are shown, not obeyed."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    click.echo(printable(text), err=True)
