"""MINIMUM, MAXIMUM and clamps in a row become one clamp."""

from math import inf

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.passes.activations.fusion import HOSTS, with_clamp
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.clamps import CLAMP_BOUNDS, Bounds, activation_with, intersect
from tflopt.rewrite.match import same_type, with_constant

declare("merge_clamps", "Turns MINIMUM, MAXIMUM and clamps in a row into one clamp.")
declare("transform_min_max_to_relu6", "Turns MINIMUM and MAXIMUM into RELU6.", named_only=True)
declare("transform_min_relu_to_relu6", "Turns MINIMUM and RELU into RELU6.", named_only=True)

_CLAMPING = (*CLAMP_BOUNDS, Kind.MINIMUM, Kind.MAXIMUM)
_RELU6_PASSES = ("transform_min_max_to_relu6", "transform_min_relu_to_relu6")


@rule("merge_clamps", *_RELU6_PASSES, on=_CLAMPING)
def merge_clamps(op: Op, b: Builder) -> Tensor | None:
    """Two clamps, in either order, are one if an operator has their common bounds."""
    outer = _clamp(op)
    producer = outer[0].made_by(*_CLAMPING) if outer else None
    inner = _clamp(producer) if producer else None
    if not (outer and inner):
        return None
    bounds = intersect(inner[1], outer[1])
    if bounds == inner[1]:
        return outer[0]
    if bounds == outer[1]:
        return b.clone(op, *(inner[0] if t is outer[0] else t for t in op.inputs))
    return b.op(Kind[activation_with(bounds)], inner[0], like=op.output)


@rule("merge_clamps", on=(Kind.MINIMUM, Kind.MAXIMUM))
def fuse_bound(op: Op, b: Builder) -> Tensor | None:
    """A bound joins the fused activation of the operator before it."""
    x, bounds = _clamp(op) or (None, CLAMPS["NONE"])
    host = x.made_by(*HOSTS, fused=True) if x else None
    return with_clamp(host, bounds, op, b) if host else None


def _clamp(op: Op) -> tuple[Tensor, Bounds] | None:
    """What it clamps, and to which bounds."""
    if op.kind in CLAMP_BOUNDS:
        return (op.input, CLAMP_BOUNDS[op.kind]) if same_type(op.input, op.output) else None
    x, limit = with_constant(op) or (None, None)
    if not (x and limit) or (bound := limit.uniform) is None or x.shape != op.output.shape:
        return None
    if x.dtype is not DType.FLOAT32:
        raise Refusal("integer kernels for MINIMUM and MAXIMUM are faster than those for clamps")
    return x, (-inf, bound) if op.kind is Kind.MINIMUM else (bound, inf)
