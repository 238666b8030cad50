"""tflopt bench A [B ...]"""

import json
from dataclasses import asdict
from pathlib import Path

import click

from tflopt.cli.output import show
from tflopt.cli.params import PATH
from tflopt.text import printable


@click.command()
@click.argument("paths", metavar="A [B ...]", type=PATH, nargs=-1, required=True)
@click.option("--threads", type=click.IntRange(1), default=1, help="LiteRT's threads (default 1).")
@click.option(
    "--seconds", type=click.FloatRange(0, 200), default=2.0, help="How long to run (default 2)."
)
@click.option("--profile", "by_operator", is_flag=True, help="Also give the time by operator.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
def bench(
    paths: tuple[Path, ...], threads: int, seconds: float, by_operator: bool, as_json: bool
) -> None:
    """Time models side by side, on LiteRT with XNNPACK."""
    from tflopt.bench.latency import Subject, measure
    from tflopt.bench.profile import profile
    from tflopt.bench.text import latency_lines, profile_lines
    from tflopt.runtime.child import Child, memory_limit_for

    with Child() as child:
        subjects = [Subject.of(path, child) for path in paths]
        memory = sum(memory_limit_for(path.stat().st_size) for path in paths)
        with child.limited(child.time_limit + seconds, memory):
            latencies = measure(subjects, child, threads, seconds)
            profiles = [profile(subject, child, threads) for subject in subjects if by_operator]
    if as_json:
        entries = [asdict(latency) for latency in latencies]
        for entry, times in zip(entries, profiles, strict=False):
            entry["profile"] = [asdict(time) for time in times]
        show(json.dumps(entries, indent=2))
        return
    lines = list(latency_lines(latencies))
    for path, times in zip(paths, profiles, strict=False):
        lines += ["", f"{path}, each operator run alone:", *profile_lines(times)]
    show("\n".join(map(printable, lines)))
