"""The default target: a model keeps running wherever it ran."""

from collections.abc import Iterable

from tflopt.ir import Op
from tflopt.targets.target import Change, Target


class Portable(Target):
    name = "portable"

    def objection(self, change: Change) -> str | None:
        if _has_float(change.added) and not _has_float(change.removed):
            return "a float operator would enter an integer region"
        return None


def _has_float(ops: Iterable[Op]) -> bool:
    return any(tensor.dtype.is_float for op in ops for tensor in (*op.operands, *op.outputs))
