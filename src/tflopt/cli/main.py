"""The `tflopt` command."""

import signal
import sys
from typing import Any

import click

from tflopt import __version__
from tflopt.cli.bench import bench
from tflopt.cli.optimize import optimize
from tflopt.cli.output import say
from tflopt.cli.passes import passes
from tflopt.cli.recipes import recipes
from tflopt.cli.verify import verify
from tflopt.errors import TfloptError


class _Commands(click.Group):
    """Arguments that start with no command's name belong to `optimize`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "--help", "-h", "--version"):
            args = ["optimize", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TfloptError as error:
            say(f"tflopt: {error}")
            ctx.exit(error.status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tflopt")
def cli() -> None:
    """Optimizes a TFLite or Circle model, and checks the result against the original.

    \b
    tflopt IN OUT             the default pipeline
    tflopt IN OUT --pass A    only this pass
    tflopt optimize --help    all options of the above
    """


for command in (optimize, bench, passes, recipes, verify):
    cli.add_command(command)


def main() -> None:
    # An exit unwinds the stack, and so removes the draft file and the child process.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    cli(prog_name="tflopt")
