"""Data goes to stdout and messages to stderr."""

import click


def say(text: str) -> None:
    """A message. Control characters in a model's names are shown, not obeyed."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    click.echo(shown, err=True)
