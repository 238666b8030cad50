"""circle2circle's command line, respelled as ours."""

from collections.abc import Iterator
from itertools import islice

from tflopt.cli.output import say

_NEAREST = {
    "--mute_warnings": ["--quiet"],
    "--disable_validation": ["--no-verify"],
    "-V": ["--verbose"],
    # A TRANSPOSE_CONV keeps its fused activation in any case.
    "--exp_disable_sep_transposeconv_actfunc": [],
}
_CONVERSION = "--convert_nchw_to_nhwc"
_EARLY = ("--resolve_", _CONVERSION, "--nchw_to_nhwc_")


def respelled(args: list[str], flags: set[str], take_values: set[str]) -> Iterator[str]:
    """Its NCHW conversion comes first, wherever the switches stand."""
    early = [arg for start in _EARLY for arg in args if arg.startswith(start)]
    if _CONVERSION in early:
        args = early + [arg for arg in args if arg not in early]
    return _respelled(args, flags, take_values)


def _respelled(args: list[str], flags: set[str], take_values: set[str]) -> Iterator[str]:
    """Its switches have underscores, and none of our options has."""
    ours, remaining = flags | take_values, iter(args)
    for arg in remaining:
        switch, equals, value = arg.partition("=")
        hyphenated = switch.replace("_", "-")
        if arg == "--":
            yield from (arg, *remaining)
        elif hyphenated in ours:
            yield hyphenated + equals + value
            yield from islice(remaining, hyphenated in take_values and not equals)
        elif switch == "--change_outputs":
            for name in (value if equals else next(remaining, "")).split(","):
                yield from ("--output-tensor", name)
        elif arg == "--generate_profile_data":
            say("note: tflopt writes no profile data; --report says what each pass did")
        elif arg in _NEAREST:
            yield from _NEAREST[arg]
        elif switch.startswith("--sparsify_"):
            yield from ("--pass", switch[2:])
            if not equals:
                next(remaining, None)
        elif arg.startswith("--") and ("_" in switch or _is_pass(switch[2:].replace("-", "_"))):
            yield from ("--pass", arg[2:].replace("-", "_"))
        else:
            yield arg


def _is_pass(name: str) -> bool:
    from tflopt.passes import PASSES

    return name in PASSES
