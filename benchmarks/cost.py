"""What tflopt itself costs, beside LiteRT's MLIR optimizer.

Usage: python benchmarks/cost.py [--mlir PYTHON] [--repeats N] [--scaling] [--interfaces] MODEL ...
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from optimizers import TFLOPT, Cost, Optimizer, mlir, run

_API = "import sys; from tflopt import api; api.save(api.optimize(sys.argv[1]).model, sys.argv[2])"
_SIZES = ("2000", "20000")
_RATIOS = "Ratios of time and memory"
_INFERENCE = (
    "import sys; from ai_edge_litert.interpreter import Interpreter;"
    "model = Interpreter(sys.argv[1]); model.allocate_tensors(); model.invoke()"
)


def command(name, *words):
    """IN and OUT in `words` stand for the two paths."""

    def commands(source, result):
        places = {"IN": source, "OUT": result, "REPORT": result.with_suffix(".html")}
        return [[places.get(word, word) for word in words]]

    return Optimizer(name, ".tflite", commands)


UNVERIFIED = command("--no-verify", *TFLOPT, "IN", "OUT", "--no-verify")
INTERFACES = [
    UNVERIFIED,
    command("verified", *TFLOPT, "IN", "OUT"),
    command("load and one inference", sys.executable, "-c", _INFERENCE, "IN"),
    command("--report", *TFLOPT, "IN", "OUT", "--report", "REPORT"),
    command("-O3 --target cpu", *TFLOPT, "IN", "OUT", "-O3", "--target", "cpu"),
    command("inspect", *TFLOPT, "inspect", "IN"),
    command("api.optimize", sys.executable, "-c", _API, "IN", "OUT"),
]


def least_costs(jobs, scratch, repeats):
    """The jobs, each a tool and a model, run in turn. Each keeps its best run."""
    rounds = [[run(*job, scratch / "out.tflite") for job in jobs] for _ in range(repeats)]
    return [
        min(costs, key=lambda c: getattr(c, "seconds", 0)) for costs in zip(*rounds, strict=True)
    ]


def cell(cost):
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" if isinstance(cost, Cost) else cost


def ratio(cost, base):
    if not (isinstance(cost, Cost) and isinstance(base, Cost)):
        return "failed"
    return f"{cost.seconds / base.seconds:.2f}, {cost.megabytes / base.megabytes:.2f}"


def print_table(titles, rows):
    print("\n|", " | ".join(titles), "|")
    print("|---" * len(titles) + "|")
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)


def peer_rows(models, tools, scratch, repeats):
    for model in models:
        costs = least_costs([(tool, model) for tool in tools], scratch, repeats)
        yield [model.stem, f"{model.stat().st_size / 1e6:.1f}", *map(cell, costs), ratio(*costs)]


def interface_rows(models, scratch, repeats):
    for model in models:
        costs = least_costs([(tool, model) for tool in INTERFACES], scratch, repeats)
        yield [model.stem, *map(cell, costs)]


def scaling_rows(scratch, repeats):
    # In a process of its own, because a child's peak memory starts at its parent's.
    script = Path(__file__).with_name("large_graphs.py")
    subprocess.run([sys.executable, script, scratch, *_SIZES], check=True)
    for small in sorted(scratch.glob(f"*_{_SIZES[0]}.tflite")):
        shape = small.stem.rpartition("_")[0]
        jobs = [(UNVERIFIED, scratch / f"{shape}_{size}.tflite") for size in _SIZES]
        costs = least_costs(jobs, scratch, repeats)
        yield [shape, *map(cell, costs), ratio(*reversed(costs))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--mlir", type=Path, help="a Python that has litert-converter")
    parser.add_argument("--repeats", type=int, default=3, help="the first also compiles bytecode")
    parser.add_argument("--scaling", action="store_true", help="time 2,000 and 20,000 operators")
    parser.add_argument("--interfaces", action="store_true", help="time the other commands too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Every tool gets to keep its bytecode, however it was installed.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        if args.mlir:
            tools = [UNVERIFIED, mlir(args.mlir)]
            titles = ["Model", "MB", *(tool.name for tool in tools), _RATIOS]
            print_table(titles, peer_rows(args.models, tools, scratch, args.repeats))
        if args.scaling:
            print_table(["Shape", *_SIZES, _RATIOS], scaling_rows(scratch, args.repeats))
        if args.interfaces or (args.models and not args.mlir):
            titles = ["Model", *(tool.name for tool in INTERFACES)]
            print_table(titles, interface_rows(args.models, scratch, args.repeats))


if __name__ == "__main__":
    main()
