"""tflopt recipes [FILE] [NAME ...]"""

from pathlib import Path

import click

from tflopt.cli.output import say, show
from tflopt.cli.params import DEFAULT_LIST, PATH, plugin_option
from tflopt.text import printable


@click.command()
@click.argument("arguments", metavar="[FILE] [NAME ...]", nargs=-1)
@click.option("--out", metavar="DIR", type=PATH, help="Keep the results in this folder.")
@click.option("-j", "--jobs", type=click.IntRange(1), default=1, help="Run so many at once.")
@plugin_option
def recipes(
    arguments: tuple[str, ...], out: Path | None, jobs: int, plugins: tuple[Path, ...]
) -> None:
    """Run a recipe list, by default ./recipes.txt, and check each result."""
    from tflopt.recipes.listing import find_entry, read_entries
    from tflopt.recipes.runner import run_entries

    path, names = DEFAULT_LIST, arguments
    if arguments and _is_list(Path(arguments[0])):
        path, names = Path(arguments[0]), arguments[1:]
    entries = read_entries(path)
    chosen = [find_entry(entries, name, path) for name in dict.fromkeys(names or entries)]
    failures = []
    for entry, status, message in run_entries(chosen, out, jobs, plugins):
        show(printable(f"{'FAIL' if status else 'ok':<4}  {entry.name}: {message}"))
        failures += [status] if status else []
    say(f"{len(chosen) - len(failures)} passed, {len(failures)} failed")
    raise click.exceptions.Exit(failures[0] if failures else 0)


def _is_list(path: Path) -> bool:
    is_model = path.suffix in (".tflite", ".circle")
    return not is_model and (path.is_file() or path.suffix in (".txt", ".lst"))
