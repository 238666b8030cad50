"""The pass: it offers the table each operator that is refused."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.passes.legalize.table import Search
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.targets.device import Device
from tflopt.targets.portable import Portable

LEGALIZE = "legalize"

declare(LEGALIZE, "Replaces what the target, --max-runtime or --avoid-op rules out.")


@rule(LEGALIZE, on=Kind, stage=Stage.LOWER, fused=True, may_grow=True)
def lower_exactly(op: Op, b: Builder) -> list[Tensor] | None:
    """Other ranks, index types and versions, and other ways to move the same elements."""
    return _legalized(op, b, Effect.EXACT)


@rule(LEGALIZE, on=Kind, effect=Effect.ROUNDING, stage=Stage.LOWER, fused=True, may_grow=True)
def lower_arithmetic(op: Op, b: Builder) -> list[Tensor] | None:
    """Formulas in place of operators, and float kernels in place of missing integer ones."""
    return _legalized(op, b, Effect.ROUNDING)


def _legalized(op: Op, b: Builder, effect: Effect) -> list[Tensor] | None:
    target = b.session.target
    judge = target.obstacle if isinstance(target, Device | Portable) else target.limits.refusal
    if not judge(op) or op in b.session.provenance.insisted_on:
        return None
    results = Search(op, b, judge, effect).lowered(op)
    if _is_integer(op) and not all(map(_is_integer, b.staged)):
        b.session.model.note(f"integer {op.type_name} now runs in float")
    return results


def _is_integer(op: Op) -> bool:
    return not any(tensor.dtype.is_float for tensor in op.operands + list(op.outputs))
