"""The summary of a run, for a terminal."""

from collections.abc import Iterator

from tflopt.pipeline import Result, describe_refused
from tflopt.report.data import interface_data, passes_data
from tflopt.report.figures import describe_tensor


def summary(result: Result, verbose: bool) -> Iterator[str]:
    session, before, after = result.session, result.before, result.after
    passes = passes_data(session)
    width = max((len(entry["name"]) for entry in passes), default=0)
    for entry in passes:
        net = entry["operators_added"] - entry["operators_removed"]
        times = "rewrite, " if entry["rewrites"] == 1 else "rewrites,"
        warning = f"  ({entry['effect']})" * (entry["effect"] in ("lossy", "interface"))
        counts = f"{entry['rewrites']:>5} {times} {net:>+5} operators"
        yield f"{entry['name']:<{width}} {counts}{warning}"
    for selected, reasons in session.refusals.items() if verbose else ():
        for reason, count in reasons.items():
            yield f"{selected.pass_name} refused {count}x: {reason}"
    for change in interface_data(session):
        old, new = describe_tensor(change["before"]), describe_tensor(change["after"])
        order = f", transposed by {change['permutation']}" if change["permutation"] else ""
        yield f"interface: '{change['before']['name']}' was {old}; it is now {new}{order}"
    for note in session.model.notes:
        yield f"note: {note}"
    if new_types := sorted(after.op_counts.keys() - before.op_counts.keys()):
        yield f"note: new operator types: {', '.join(new_types)}"
    if after.minimum_runtime > before.minimum_runtime:
        yield "note: the model now needs runtime {}.{} or later".format(*after.minimum_runtime)
    yield from describe_refused(result.refused, result.options.target)
    yield f"operators: {before.op_counts.total():,} -> {after.op_counts.total():,}"
    yield f"bytes:     {before.size:,} -> {after.size:,}"
    yield from str(result.verdict or "not verified (--no-verify)").splitlines()
