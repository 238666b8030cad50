"""tflopt passes"""

import json

import click


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def passes(as_json: bool) -> None:
    """List the passes."""
    from tflopt.passes import PASSES

    entries = [
        {"name": name, "effect": str(entry.effect), "summary": entry.summary}
        for name, entry in sorted(PASSES.items())
    ]
    if as_json:
        click.echo(json.dumps(entries, indent=2))
        return
    width = max(map(len, PASSES))
    for entry in entries:
        click.echo(f"{entry['name']:<{width}}  {entry['effect']:<9}  {entry['summary']}")
