"""Moves a clamp into the operator before it."""

from tflopt.ir import Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops import kinds_where
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.clamps import (
    Bounds,
    activation_with,
    intersect,
    representable,
    require_redundant_clamp,
)
from tflopt.rewrite.match import same_type

declare("fuse_activation_function", "Fuses RELU, RELU6 and RELU_N1_TO_1 into their producer.")

_CLAMP_KINDS = (Kind.RELU, Kind.RELU6, Kind.RELU_N1_TO_1)
HOSTS = kinds_where(lambda spec: spec.fuses_activation)
_POOLS = (Kind.MAX_POOL_2D, Kind.AVERAGE_POOL_2D, Kind.L2_POOL_2D)


@rule("fuse_activation_function", on=_CLAMP_KINDS)
def fuse_clamp(op: Op, b: Builder) -> Tensor | None:
    """The producer clamps, and nothing else changes."""
    host = op.input.made_by(*HOSTS, fused=True)
    return (
        with_clamp(host, CLAMPS[op.kind], op, b)
        if host and same_type(op.input, op.output)
        else None
    )


@rule("fuse_activation_function", on=_CLAMP_KINDS, effect=Effect.ROUNDING)
def fuse_requantizing_clamp(op: Op, b: Builder) -> Tensor | None:
    """The producer takes over the clamp's scale and zero point too, and rounds once."""
    host, inner, outer = op.input.made_by(*HOSTS, fused=True), op.input, op.output
    if not (host and inner.quant and outer.quant) or same_type(inner, outer):
        return None
    if host.kind in _POOLS or inner.dtype is not outer.dtype:
        raise Refusal("the producer cannot requantize")
    kept = intersect(intersect(CLAMPS[host.activation], CLAMPS[op.kind]), representable(outer))
    require_redundant_clamp(representable(inner), kept, max(inner.quant.scale, outer.quant.scale))
    return with_clamp(host, CLAMPS[op.kind], op, b)


def with_clamp(host: Op, bounds: Bounds, clamp: Op, b: Builder) -> Tensor:
    """The host again, giving the result of `clamp`."""
    if host.output.sole_reader is not clamp:
        raise Refusal("the unclamped tensor has another reader")
    if clamp.output.dtype.is_integer and not clamp.output.quant:
        raise Refusal("Micro ignores a clamp on plain integers")
    activation = activation_with(intersect(CLAMPS[host.activation], bounds))
    result = clamp.output
    return b.clone(host, *host.inputs, like=result, shape=result.shape, activation=activation)
