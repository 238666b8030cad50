"""The report of a run, as plain data. docs/reports.md is its schema."""

from tflopt import __version__
from tflopt.options import Options
from tflopt.pipeline import Result
from tflopt.report.figures import (
    Data,
    finite,
    load_with_shapes,
    model_data,
    refused_data,
    tensor_data,
)
from tflopt.rewrite.session import Rewrite, Session

SCHEMA_VERSION = 1


def report_data(result: Result) -> Data:
    """Reads both files, so call it before the result takes the input's place."""
    verdict = result.verdict
    before, after = (
        model_data(load_with_shapes(s.path), s.path) for s in (result.before, result.after)
    )
    return {
        "schema_version": SCHEMA_VERSION,
        "tflopt_version": __version__,
        "options": _options_data(result.options),
        "before": before,
        "after": after,
        "passes": passes_data(result.session),
        "interface_changes": interface_data(result.session),
        "notes": result.session.model.notes,
        "refused": refused_data(result.refused),
        "verdict": verdict and finite(verdict.as_data()) | {"summary": str(verdict)},
    }


def passes_data(session: Session) -> list[Data]:
    """In the order in which they first changed something."""
    by_pass: dict[str, list[Rewrite]] = {}
    for rewrite in session.rewrites:
        by_pass.setdefault(rewrite.pass_name, []).append(rewrite)
    return [
        {
            "name": name,
            "effect": str(max(rewrite.effect for rewrite in rewrites)),
            "rewrites": len(rewrites),
            "operators_removed": sum(len(rewrite.removed) for rewrite in rewrites),
            "operators_added": sum(len(rewrite.added) for rewrite in rewrites),
        }
        for name, rewrites in by_pass.items()
    ]


def interface_data(session: Session) -> list[Data]:
    return [
        {
            "before": tensor_data(change.before),
            "after": tensor_data(change.after) | {"name": change.before.name},
            "permutation": change.perm and list(change.perm),
        }
        for change in session.interface_changes
    ]


def _options_data(options: Options) -> Data:
    settings, limits, edits = options.settings, options.settings.limits, options.edits
    return {
        "level": options.effective_level,
        "passes": list(options.passes),
        "skip": list(options.skip),
        "plugins": [path.name for path in options.plugins],
        "target": options.target,
        "avoid_ops": sorted(limits.avoided_ops),
        "max_runtime": limits.max_runtime and "{}.{}".format(*limits.max_runtime),
        "max_rank": limits.max_rank,
        "max_arena": limits.max_arena,
        "input_shapes": {name: list(shape) for name, shape in settings.input_shapes.items()},
        "input_tensors": list(edits.input_tensors),
        "output_tensors": list(edits.output_tensors),
        "signature": edits.signature,
        "renames": dict(edits.renames),
        "only_io": list(settings.only_io),
        "verify": options.verify,
        "inputs": options.inputs and options.inputs.name,
        "strict": options.strict,
        "max_size": options.budget.max_size,
        "max_ops": options.budget.max_ops,
        "expect": [str(expectation) for expectation in options.budget.expect],
    }
