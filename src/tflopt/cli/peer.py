"""circle2circle's command line, respelled as ours."""

from collections.abc import Iterator
from itertools import islice

from tflopt.cli.output import say
from tflopt.errors import UsageError

_NEAREST = {
    "--mute_warnings": ["--quiet"],
    "--disable_validation": ["--no-verify"],
    "-V": ["--verbose"],
    # A TRANSPOSE_CONV keeps its fused activation in any case.
    "--exp_disable_sep_transposeconv_actfunc": [],
}
_LEFT_OUT = ("--fuse_bcq", "--sparsify_", "--shuffle_weight_to_16x1float32")


def respelled(args: list[str], take_values: set[str]) -> Iterator[str]:
    """Its switches have underscores, and none of our options has."""
    remaining = iter(args)
    for arg in remaining:
        switch, equals, value = arg.partition("=")
        if arg == "--":
            yield from (arg, *remaining)
        elif arg in take_values:
            yield from (arg, *islice(remaining, 1))
        elif switch == "--change_outputs":
            for name in (value if equals else next(remaining, "")).split(","):
                yield from ("--output-tensor", name)
        elif arg == "--generate_profile_data":
            say("note: tflopt writes no profile data; --report says what each pass did")
        elif arg in _NEAREST:
            yield from _NEAREST[arg]
        elif arg.startswith("--") and "_" in switch:
            refuse_left_out(switch[2:])
            yield from ("--pass", arg[2:])
        else:
            yield arg


def refuse_left_out(name: str) -> None:
    if f"--{name}".startswith(_LEFT_OUT):
        raise UsageError(f"{name} is left out: it makes a weight format for Samsung's own runtime")
