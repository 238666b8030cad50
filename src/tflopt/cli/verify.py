"""tflopt verify A B"""

from pathlib import Path

import click

from tflopt.cli.output import say
from tflopt.cli.params import PATH


@click.command()
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
@click.option("--inputs", metavar="FILE.npz", type=PATH, help="Compare on these inputs.")
@click.option("--strict", is_flag=True, help="Fail if a changed region could not be checked.")
def verify(first: Path, second: Path, inputs: Path | None, strict: bool) -> None:
    """Check that two models compute the same."""
    from tflopt.runtime.child import Child

    with Child() as child:
        child.start()
        from tflopt.verify import verify as compare

        verdict = compare(first, second, child, inputs=inputs)
    for line in str(verdict).splitlines():
        say(line)
    if strict:
        verdict.require_complete()
