"""tflopt IN OUT"""

from pathlib import Path

import click

from tflopt.cli.output import say

PATH = click.Path(path_type=Path, readable=False)


@click.command()
@click.argument("source", metavar="IN", type=PATH)
@click.argument("destination", metavar="OUT", type=PATH)
@click.option(
    "-O", "level", type=click.IntRange(0, 3), help="The level: 2, unless --pass is given."
)
@click.option("--pass", "passes", metavar="NAME", multiple=True, help="Run this pass.")
@click.option("--skip", metavar="NAME", multiple=True, help="Leave this pass out.")
@click.option("--target", default="portable", show_default=True, help="What to optimize for.")
@click.option("--no-verify", is_flag=True, help="Write the result without running it.")
@click.option("-q", "--quiet", is_flag=True, help="Print only errors.")
@click.option("-v", "--verbose", is_flag=True, help="Also say why passes refused.")
def optimize(
    source: Path,
    destination: Path,
    level: int | None,
    passes: tuple[str, ...],
    skip: tuple[str, ...],
    target: str,
    no_verify: bool,
    quiet: bool,
    verbose: bool,
) -> None:
    """Optimize IN and write OUT. This is the default command."""
    from tflopt.pipeline import Options, optimize_file
    from tflopt.report.text import summary

    options = Options(level, passes, skip, target, verify=not no_verify)
    result = optimize_file(source, destination, options)
    for line in () if quiet else summary(result, verbose):
        say(line)
