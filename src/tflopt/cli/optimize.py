"""tflopt IN OUT"""

from __future__ import annotations

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tflopt.cli.optimize_options import GROUPS
from tflopt.cli.output import say
from tflopt.cli.params import DEFAULT_LIST, OUTPUT_FILE, PATH
from tflopt.cli.peer import respelled
from tflopt.errors import UsageError

if TYPE_CHECKING:
    from tflopt.options import Options

_OPTIONS = [option for group in GROUPS.values() for option in group]


class _MainJob(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        take_values = {name for option in _OPTIONS if not option.is_flag for name in option.opts}
        flags = {name for option in _OPTIONS if option.is_flag for name in option.opts}
        flags.update(ctx.help_option_names)
        return super().parse_args(ctx, list(respelled(args, flags, take_values)))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([row for o in options if (row := o.get_help_record(ctx))])


@click.command(cls=_MainJob, params=[*_OPTIONS], hidden=True)
@click.argument("source", metavar="IN", type=PATH)
@click.argument("destination", metavar="OUT", type=OUTPUT_FILE)
def optimize(source: Path, destination: Path, **given: Any) -> None:
    """Optimize IN, check the result against it, and write OUT."""
    from tflopt.cli.progress import Progress
    from tflopt.pipeline import Watcher, optimizing
    from tflopt.report.dumps import GraphDumper
    from tflopt.report.files import check_report_paths, write_reports
    from tflopt.report.text import summary

    options = _options(given)
    check_report_paths(given["reports"], source, destination)
    folder = given["dump_graphs"]
    watchers: list[Watcher] = [GraphDumper(folder, source, destination)] if folder else []
    with ExitStack() as stack:
        if sys.stderr and sys.stderr.isatty() and not given["quiet"]:
            watchers.append(stack.enter_context(Progress(options)))
        with optimizing(source, destination, options, watchers=tuple(watchers)) as result:
            write_reports(given["reports"], result)
    for line in () if given["quiet"] else summary(result, given["verbose"]):
        say(line)


def _options(given: dict[str, Any]) -> Options:
    from tflopt.options import Choices, Options
    from tflopt.recipes.listing import passes_of

    choices = {name: value for name, value in given.items() if name in Choices.__annotations__}
    choices |= {name: _mapping(given[name]) for name in ("input_shapes", "renames")}
    if given["recipe"] is not None:
        listed = passes_of(given["recipe"], given["recipes"] or DEFAULT_LIST)
        choices["passes"] = listed + given["passes"]
        choices["level"] = given["level"] or 0
    elif given["recipes"]:
        raise UsageError("--recipes needs --recipe NAME; `tflopt recipes FILE` runs a whole list")
    return Options.of(**choices, verify=not given["no_verify"])


def _mapping(pairs: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for name, value in pairs:
        if mapping.setdefault(name, value) != value:
            raise UsageError(f"'{name}' is given both as {mapping[name]!r} and as {value!r}")
    return mapping
