"""What tflopt itself costs, beside LiteRT's MLIR optimizer.

Usage: python benchmarks/cost.py [--mlir PYTHON] [--repeats N] [--scaling] [--interfaces] MODEL ...
"""

import argparse
import sys
import tempfile
from pathlib import Path

from optimizers import TFLOPT, Cost, Optimizer, mlir, run

from tflopt import api
from tflopt.ir import Kind
from tflopt.recipes import Sketch

_API = "import sys; from tflopt import api; api.save(api.optimize(sys.argv[1]).model, sys.argv[2])"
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
    command("verified", *TFLOPT, "IN", "OUT"),
    command("load and one inference", sys.executable, "-c", _INFERENCE, "IN"),
    command("--report", *TFLOPT, "IN", "OUT", "--report", "REPORT"),
    command("-O3 --target cpu", *TFLOPT, "IN", "OUT", "-O3", "--target", "cpu"),
    command("inspect", *TFLOPT, "inspect", "IN"),
    command("api.optimize", sys.executable, "-c", _API, "IN", "OUT"),
]


def write_chain(operators, path):
    """Seven of every eight operators can be removed."""
    m = Sketch()
    x = m.input((1, 8, 8, 4))
    for _ in range(operators // 8):
        x = m.transpose(m.conv(x, 4, size=1), (0, 3, 1, 2))
        x = m.op(Kind.RELU, m.add(m.mul(x, m.random(4, 1, 1)), m.random(4, 1, 1)))
        x = m.copy(m.copy(m.transpose(x, (0, 2, 3, 1)), (1, 64, 4)), (1, 8, 8, 4))
    api.save(m.model(x), path)


def least_costs(tools, model, scratch, repeats):
    """The tools run in turn, and each keeps its best run."""
    rounds = [[run(tool, model, scratch / "out.tflite") for tool in tools] for _ in range(repeats)]
    return [
        min(costs, key=lambda c: getattr(c, "seconds", 0)) for costs in zip(*rounds, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--mlir", type=Path, help="a Python that has litert-converter")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scaling", action="store_true", help="add chains of 2,000 and 20,000")
    parser.add_argument("--interfaces", action="store_true", help="time the other commands too")
    args = parser.parse_args()
    tools = [UNVERIFIED, *[mlir(args.mlir)] * bool(args.mlir), *INTERFACES * args.interfaces]
    print("| Model | MB |", " | ".join(tool.name for tool in tools), "|")
    print("|---" * (len(tools) + 2) + "|")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for operators in (2_000, 20_000) if args.scaling else ():
            args.models.append(scratch / f"chain of {operators:,}.tflite")
            write_chain(operators, args.models[-1])
        for model in args.models:
            cells = (
                f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" if isinstance(cost, Cost) else cost
                for cost in least_costs(tools, model, scratch, args.repeats)
            )
            print(f"| {model.stem} | {model.stat().st_size / 1e6:.1f} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
