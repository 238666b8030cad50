"""tflopt verify A B"""

from pathlib import Path

import click

from tflopt.cli.output import say
from tflopt.cli.params import PATH


@click.command()
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
def verify(first: Path, second: Path) -> None:
    """Check that two models compute the same."""
    from tflopt.runtime.child import Child
    from tflopt.verify import verify as compare

    with Child() as child:
        say(str(compare(first, second, child)))
