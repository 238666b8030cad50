"""Optimizes folders of models with tflopt and its peers, and times the results side by side.

    python benchmarks/speed.py FOLDER [FOLDER ...] --out DIR [--mlir-python PYTHON]

It writes speed.md, speed.json and speed.svg. A folder may have an index.json, a list of entries
with "file", "kind" and "slow": then only kind "network" is run, and the slow ones also get a row.
This process stays small, because on Linux a child's peak memory starts at its parent's.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optimizers
from speed_report import chart, markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("folders", type=Path, nargs="+", help="folders of .tflite and .circle files")
    add("--out", type=Path, required=True, help="the folder for the table, the JSON and the chart")
    add("--mlir-python", type=Path, help="an interpreter for mlir_optimize.py")
    add("--levels", type=int, nargs="+", default=[2, 3], help="tflopt's levels (default 2 3)")
    add("--threads", type=int, nargs="+", default=[1], help="LiteRT's thread counts (default 1)")
    add("--seconds", type=float, default=1, help="timing per model and thread count (default 1)")
    add("--jobs", type=int, default=1, help="optimizers to run at once; timing is always alone")
    add("--no-verify", action="store_true", help="leave out tflopt's verification")
    add("--only", nargs="+", default=["*"], metavar="GLOB", help="only the models named so")
    return parser.parse_args()


def models_in(folder: Path, patterns: list[str]) -> dict[Path, list[str]]:
    """Each model with the groups that it counts in."""
    index = folder / "index.json"
    facts = {e["file"]: e for e in json.loads(index.read_text())} if index.exists() else {}
    models = {}
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        entry = facts.get(path.name, {})
        if path.suffix in (".tflite", ".circle") and entry.get("kind", "network") == "network":
            models[path] = [folder.name] + [f"{folder.name}, slow"] * bool(entry.get("slow"))
    return models


def bench(paths: list[Path], threads: int, seconds: float) -> list[dict] | str:
    """What `tflopt bench` measures, or else its message."""
    options = ["--json", "--threads", str(threads), "--seconds", str(seconds)]
    done = subprocess.run([*optimizers.TFLOPT, "bench", *paths, *options], capture_output=True)
    return done.stderr.decode().strip() if done.returncode else json.loads(done.stdout)


def timed(source: Path, results: dict[str, Path], tools: dict, threads: int, seconds: float):
    """A result that LiteRT cannot run gets an error in `tools`, and leaves `results`."""
    latencies = bench([source, *results.values()], threads, seconds)
    if isinstance(latencies, str):
        for name, path in results.items():
            if str(path) in latencies:
                tools[name] = {"error": latencies}
                del results[name]
                return timed(source, results, tools, threads, seconds)
    return latencies


def compare(source: Path, chosen: list[optimizers.Optimizer], arguments) -> dict:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        results = {o.name: Path(scratch, f"{i}{o.suffix}") for i, o in enumerate(chosen)}
        costs = list(pool.map(optimizers.run, chosen, [source] * len(chosen), results.values()))
        tools: dict[str, dict] = {}
        for name, cost in zip(list(results), costs, strict=True):
            if isinstance(cost, str):
                tools[name] = {"error": cost}
                del results[name]
            else:
                size = results[name].stat().st_size / source.stat().st_size
                tools[name] = {"size": size, "speed_up": {}, **cost._asdict()}
        latency_ms = {}
        for threads in arguments.threads:
            latencies = timed(source, results, tools, threads, arguments.seconds)
            if isinstance(latencies, str):
                return {"skipped": latencies}
            latency_ms[threads] = latencies[0]["latency_ms"]
            for name, latency in zip(results, latencies[1:], strict=True):
                tools[name]["speed_up"][threads] = latency["speed_up"]
    return {"latency_ms": latency_ms, "tools": tools}


def main() -> None:
    arguments = parse_arguments()
    levels = sorted(arguments.levels, reverse=True)
    chosen = [optimizers.tflopt(level, not arguments.no_verify) for level in levels]
    if arguments.mlir_python:
        chosen.append(optimizers.mlir(arguments.mlir_python))
    if shutil.which("circle2circle"):
        chosen.append(optimizers.circle2circle())
    arguments.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for folder in arguments.folders:
        for source, groups in models_in(folder.resolve(), arguments.only).items():
            print(source, file=sys.stderr)
            rows.append(
                {"model": source.name, "groups": groups} | compare(source, chosen, arguments)
            )
            (arguments.out / "speed.json").write_text(json.dumps(rows, indent=1))
    if not any("tools" in row for row in rows):
        sys.exit("there is no model that LiteRT runs")
    table = markdown(rows)
    (arguments.out / "speed.md").write_text(table)
    (arguments.out / "speed.svg").write_text(chart(rows))
    print(table)


if __name__ == "__main__":
    main()
