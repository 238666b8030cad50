"""tflopt passes"""

import json
from pathlib import Path

import click

from tflopt.cli.output import show
from tflopt.cli.params import plugin_option


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@plugin_option
def passes(as_json: bool, plugins: tuple[Path, ...]) -> None:
    """List the passes."""
    from tflopt.passes import PASSES
    from tflopt.plugins import load_plugins

    load_plugins(plugins)
    entries = [
        {"name": name, "effect": str(entry.effect), "summary": entry.summary}
        for name, entry in sorted(PASSES.items())
    ]
    if as_json:
        show(json.dumps(entries, indent=2))
        return
    width = max(map(len, PASSES))
    for entry in entries:
        show(f"{entry['name']:<{width}}  {entry['effect']:<9}  {entry['summary']}")
