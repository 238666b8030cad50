"""The summary of a run, for a terminal."""

from collections import Counter
from collections.abc import Iterator

from tflopt.pipeline import Result


def summary(result: Result, verbose: bool) -> Iterator[str]:
    session, before, after = result.session, result.before, result.after
    rewrites: Counter[str] = Counter()
    net: Counter[str] = Counter()
    for rewrite in session.rewrites:
        rewrites[rewrite.pass_name] += 1
        net[rewrite.pass_name] += len(rewrite.added) - len(rewrite.removed)
    width = max(map(len, rewrites), default=0)
    for name, count in rewrites.items():
        times = "rewrite, " if count == 1 else "rewrites,"
        yield f"{name:<{width}} {count:>5} {times} {net[name]:>+5} operators"
    if verbose:
        for (name, reason), count in session.refusals.items():
            yield f"{name} refused {count}x: {reason}"
    for note in session.model.notes:
        yield f"note: {note}"
    if new_types := sorted(after.op_counts.keys() - before.op_counts.keys()):
        yield f"note: new operator types: {', '.join(new_types)}"
    if after.minimum_runtime > before.minimum_runtime:
        yield "note: the model now needs runtime {}.{} or later".format(*after.minimum_runtime)
    yield f"operators: {before.op_counts.total():,} -> {after.op_counts.total():,}"
    yield f"bytes:     {before.size:,} -> {after.size:,}"
    yield from str(result.verdict or "not verified (--no-verify)").splitlines()
