"""The options of the main job, grouped by task."""

from typing import Any

import click

from tflopt.cli import params
from tflopt.cli.params import PATH


def _option(names: str, metavar: str, text: str, **settings: Any) -> click.Option:
    return click.Option(names.split(), metavar=metavar, help=text, **settings)


def _repeated(names: str, metavar: str, text: str, **settings: Any) -> click.Option:
    return _option(names, metavar, text, multiple=True, **settings)


def _flag(names: str, text: str) -> click.Option:
    return click.Option(names.split(), is_flag=True, help=text)


GROUPS = {
    "Choose the rewrites": [
        _option(
            "-O level",
            "0..3",
            "0: none. 1: exact ones. 2, the default: also those that round differently. "
            "3: also those that enlarge the file.",
            type=click.IntRange(0, 3),
        ),
        _repeated(
            "--pass passes",
            "NAME",
            "Run this pass; without -O, only the named ones run. --NAME says the same.",
            shell_complete=params.complete_pass,
        ),
        _repeated("--skip", "NAME", "Leave this pass out.", shell_complete=params.complete_pass),
        _option("--recipe", "NAME", "Run the passes on NAME's line in the list, or one_O1."),
        _option("--recipes", "FILE", "That list; ./recipes.txt.", type=PATH),
        _repeated("--plugin plugins", "FILE", "Load your own passes.", type=PATH),
    ],
    "Fit a device": [
        _option(
            "--target",
            "NAME",
            "portable (the default), cpu, gpu or micro.",
            default="portable",
            shell_complete=params.complete_target,
        ),
        _repeated("--avoid-op avoid_ops", "OP", "Decompose this operator, and never create it."),
        _option("--max-runtime", "2.9", "Stay within this runtime release.", type=params.release),
        _option("--max-rank", "N", "The rank for lower_rank.", type=click.IntRange(1), default=4),
        _option("--max-arena", "BYTES", "Fit Micro's arena into this.", type=params.byte_count),
    ],
    "Change the interface": [
        _repeated(
            "--input-shape input_shapes", "NAME=1,8", "Fix dynamic axes.", type=params.named_shape
        ),
        _repeated("--input-tensor input_tensors", "NAME", "Cut the model: start at this tensor."),
        _repeated("--output-tensor output_tensors", "NAME", "Cut the model: end at this tensor."),
        _option("--signature", "KEY", "Keep only this signature."),
        _repeated(
            "--rename renames", "OLD=NEW", "Rename an input or an output.", type=params.renaming
        ),
        _repeated("--only-io", "NAME", "Limit interface passes to this input or output."),
    ],
    "Check the result": [
        _option("--inputs", "FILE.npz", "Verify with your own data.", type=PATH),
        _flag("--strict", "Fail on an unchecked change, or an operator that the target refuses."),
        _flag("--no-verify", "Write the result without running it."),
        _option("--max-size", "BYTES", "Fail if the file is larger.", type=params.byte_count),
        _option("--max-ops", "N", "Fail if more operators are left.", type=click.IntRange(0)),
        _repeated("--expect", "OP=N", "Fail unless a count is =, <= or >= N."),
    ],
    "See what happened": [
        _repeated("--report reports", "FILE", "Write a .json or an .html report.", type=PATH),
        _option(
            "--dump-graphs", "DIR", "Keep the graph after each pass that changes it.", type=PATH
        ),
        _flag("-q --quiet", "Print only errors."),
        _flag("-v --verbose", "Also say why passes refused."),
    ],
}
