"""Shortens runs of constant scales and shifts that no layer takes in."""

import numpy as np

from tflopt.ir import Array, Constant, DType, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.passes.affine.maps import AFFINE_KINDS, LONGEST_PATH, Affine, affine_operand, step_of
from tflopt.passes.affine.runs import Path, first_accepted
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

declare("fuse_scales_and_shifts", "Shortens runs of arithmetic with constants to a MUL and an ADD.")
declare("fuse_mul_with_div", "Merges the constants of a MUL and a DIV.")

_JUMPS = (Kind.FLOOR, Kind.CEIL, Kind.ROUND, Kind.CAST, Kind.FLOOR_DIV, Kind.FLOOR_MOD, Kind.SIGN)


@rule("fuse_scales_and_shifts", "fuse_mul_with_div", on=AFFINE_KINDS, effect=Effect.ROUNDING)
def merge_run(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """Any run of them is x * s + t, also across RESHAPE and TRANSPOSE."""
    start = affine_operand(op)
    if not start or start.quant:
        return None

    def merge(path: Path) -> dict[Tensor, Tensor]:
        x, steps = start, _steps(path.affine, path.activation)
        if len(steps) >= sum(step.kind in AFFINE_KINDS for step in path.ops):
            raise Refusal("the run is as short as it can be")
        require_smooth_readers(path.end)
        for kind, constant in steps:
            x = b.op(kind, *((constant, x) if kind is Kind.SUB else (x, constant)))
        x = b.activate(x, path.activation)
        return {path.end: path.without_scales(x, b)}

    whole = Path(start, (op, *Path.after(op.output).rearranging.ops))
    return first_accepted(merge, whole.beginnings[:-1])


@rule("fuse_scales_and_shifts", on=Kind.DIV, effect=Effect.ROUNDING, fused=True)
def multiply_by_reciprocal(op: Op, b: Builder) -> Tensor | None:
    """A MUL is cheaper than a DIV, and more accelerators have one."""
    if op.output.quant or not affine_operand(op):
        return None
    x, affine = step_of(op)
    if np.any(np.abs(np.frexp(affine.scale)[0]) != 0.5):  # Powers of two are exact.
        require_smooth_readers(op.output)
    divisor = op.inputs[1].require_constant().real
    return b.mul(x, _normal(1 / divisor.astype(np.float64)), activation=op.activation)


@rule("fuse_mul_with_div", on=Kind.DIV, effect=Effect.ROUNDING, fused=True)
def merge_scale_into_dividend(op: Op, b: Builder) -> Tensor | None:
    """a / (x * c) is (a / c) / x."""
    dividend, inner = op.input.constant, op.inputs[1].made_by(Kind.MUL, Kind.DIV, Kind.NEG)
    if not (dividend and inner and affine_operand(inner) and inner.output.sole_reader):
        return None
    x, affine = step_of(inner)
    if x.quant or not affine.scale.all():
        return None
    require_smooth_readers(op.output)
    return b.clone(op, _normal(dividend.real / affine.scale), x)


def _steps(affine: Affine, activation: str) -> list[tuple[Kind, Constant]]:
    """The fewest operators that compute it. A SUB takes x from its constant."""
    if affine.shifts and np.all(affine.scale == -1):
        return [(Kind.SUB, _normal(affine.shift))]
    steps = [(Kind.MUL, _normal(affine.scale))] if affine.scales else []
    if affine.shifts or (activation != "NONE" and not steps):
        steps.append((Kind.ADD, _normal(affine.shift)))
    return steps


def _normal(values: Array) -> Constant:
    """Kernels take a subnormal number for zero."""
    if np.any((values != 0) & (np.abs(values) < np.finfo(np.float32).tiny)):
        raise Refusal("a constant would vanish")
    return Constant.of(values, DType.FLOAT32)


def require_smooth_readers(y: Tensor) -> None:
    """floor(x / 3) is right for every whole x; one bit less before the FLOOR is one less after."""
    readers = y.readers[:LONGEST_PATH]
    for op in readers:
        spec = spec_of(op)
        if op.kind in _JUMPS or spec.dtype is DType.BOOL:
            raise Refusal(f"the {op.type_name} after it would magnify the rounding")
        if op.outputs and (spec.elementwise or spec.copies) and len(readers) < LONGEST_PATH:
            readers += op.output.readers[:LONGEST_PATH]
