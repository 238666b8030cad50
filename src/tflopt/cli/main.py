"""The `tflopt` command."""

import atexit
import gc
import os
import sys
import warnings
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from tflopt import __version__
from tflopt.cli.bench import bench
from tflopt.cli.inspect import inspect
from tflopt.cli.optimize import optimize
from tflopt.cli.output import say
from tflopt.cli.passes import passes
from tflopt.cli.recipes import recipes
from tflopt.cli.verify import verify
from tflopt.errors import TfloptError
from tflopt.signals import exit_on_signals

_EXAMPLES = {
    "tflopt in.tflite out.tflite": "The default rewrites, verified.",
    "tflopt in.tflite out.tflite -O3 --target cpu": "As fast as can be.",
    "tflopt in.tflite out.tflite --pass fuse_gelu": "Only this pass.",
    "tflopt in.circle out.tflite -O0": "Only convert.",
}


class _Commands(click.Group):
    """Arguments that start with no command's name belong to the main job."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_main_job = args and args[0] not in (*self.commands, "--help", "-h", "--version")
        if is_main_job and args[0].isalpha() and not Path(args[0]).exists():
            for name in get_close_matches(args[0], self.commands, n=1, cutoff=0.8):
                ctx.fail(f"there is no file or command '{args[0]}'; did you mean '{name}'?")
        return super().parse_args(ctx, ["optimize", *args] if is_main_job else args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        found = super().shell_complete(ctx, incomplete) + optimize.shell_complete(ctx, incomplete)
        return found or [CompletionItem(incomplete, type="file")]

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TfloptError as error:
            say(f"tflopt: {error}")
            ctx.exit(error.status)

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage("tflopt", "IN OUT [OPTIONS]")
        formatter.write_usage("tflopt", "COMMAND ...", prefix=" " * len("Usage: "))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            formatter.write_dl(list(_EXAMPLES.items()), col_max=max(map(len, _EXAMPLES)))
        self.format_commands(ctx, formatter)
        optimize.format_options(ctx, formatter)
        click.Command.format_options(self, ctx, formatter)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tflopt")
def cli() -> None:
    """Optimizes a TFLite or Circle model, and checks the result against the original."""


for command in (bench, inspect, optimize, passes, recipes, verify):
    cli.add_command(command)


def main() -> None:
    exit_on_signals()
    # A run makes many objects that live to its end, and hardly a cycle that dies before.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # Nor is there a point in collecting them at the end.
    # The threads of numpy's BLAS spin while they wait for work that hardly comes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not sys.warnoptions:  # Weights may hold NaN, which numpy would report with a source line.
        warnings.simplefilter("ignore", RuntimeWarning)
    cli(prog_name="tflopt")
