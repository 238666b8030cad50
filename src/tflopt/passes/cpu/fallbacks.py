"""Operators that XNNPACK lacks, in terms of those that it has."""

from collections.abc import Iterator

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.legalize.table import Search
from tflopt.passes.linear.dense import layer_as_matmul
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.targets.cpu_cost import total_cost
from tflopt.targets.cpu_support import fallback_reason, is_eight_bit

declare("avoid_fallback", "Spells out an operator that XNNPACK lacks, where that is no slower.")

_SPELLED_OUT = (
    Kind.ADD_N, Kind.BROADCAST_TO, Kind.CONCATENATION, Kind.EXPAND_DIMS, Kind.GATHER,
    Kind.L2_NORMALIZATION, Kind.PACK, Kind.PAD, Kind.POW, Kind.RELU_0_TO_1, Kind.SOFTMAX,
    Kind.SPLIT, Kind.SPLIT_V, Kind.SQUEEZE, Kind.STRIDED_SLICE, Kind.TILE, Kind.UNPACK,
)  # fmt: skip


@rule(
    "avoid_fallback", on=_SPELLED_OUT, effect=Effect.ROUNDING, stage=Stage.LOWER, targets=("cpu",)
)
def lower_for_xnnpack(op: Op, b: Builder) -> list[Tensor] | None:
    """The legalizer's lowerings. Within one partition, XNNPACK also reuses more memory."""
    is_value = op.output.dtype is DType.FLOAT32 or (is_eight_bit(op.output) and spec_of(op).copies)
    if not (is_value and fallback_reason(op)) or op in b.session.provenance.insisted_on:
        return None
    results = Search(op, b, fallback_reason, Effect.ROUNDING).lowered(op)
    if len(b.staged) > 1 and not b.named and b.session.settings.level < 3:
        raise Refusal("the file would grow")
    if total_cost(b.staged) > total_cost([op]):
        raise Refusal("the built-in kernel is faster")
    return results


@cpu_rule("avoid_fallback", on=Kind.FULLY_CONNECTED, level=2)
def multiply_computed_weights(op: Op, b: Builder) -> Iterator[Tensor]:
    """XNNPACK takes two computed matrices only in a BATCH_MATMUL."""
    if product := layer_as_matmul(op, b):
        yield product
