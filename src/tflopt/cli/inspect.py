"""tflopt inspect MODEL"""

import json
from pathlib import Path

import click

from tflopt.cli.output import show
from tflopt.cli.params import PATH, complete_target, plugin_option
from tflopt.text import printable


@click.command()
@click.argument("path", metavar="MODEL", type=PATH)
@click.option(
    "--target",
    default="portable",
    shell_complete=complete_target,
    help="Also list the operators that this target refuses.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@plugin_option
def inspect(path: Path, target: str, as_json: bool, plugins: tuple[Path, ...]) -> None:
    """Show what is in a model, and which passes would change it."""
    from tflopt.options import Options
    from tflopt.report.inspection import inspect_model, inspection_lines

    found = inspect_model(path, Options(target=target, plugins=plugins))
    lines = [json.dumps(found, indent=2)] if as_json else map(printable, inspection_lines(found))
    show("\n".join(lines))
