"""The passes that select from the resolvers."""

from collections.abc import Sequence

from tflopt.ir import Kind, Op, Tensor
from tflopt.ops.attributes import FLEX
from tflopt.ops.custom import as_builtin, tensorflow_name
from tflopt.passes.custom.resolvers import resolve
from tflopt.rewrite import Builder, Effect, Stage, declare, rule
from tflopt.rewrite.rules import RuleOptions
from tflopt.runtime.evaluate import evaluate

RESOLVE_CUSTOM_OPS = "resolve_custom_ops"

declare("resolve_flex_ops", "Replaces Flex operators by built-in ones that do the same.")
declare(
    RESOLVE_CUSTOM_OPS,
    "Replaces every Flex or custom operator of TensorFlow's that it can, Erf included.",
    named_only=True,
)
declare("fold_add_v2", "Computes a custom AddV2 of two constants.", named_only=True)

_EARLY = RuleOptions(effect=Effect.ROUNDING, stage=Stage.RECOGNIZE, may_grow=True)

# No level selects these: the application has registered a kernel, and it may be the faster one.
_PASSES_FOR_ONE = {
    "resolve_customop_add": ("AddV2", "ADD, which absorbs a broadcast before it"),
    "resolve_customop_batchmatmul": ("BatchMatMulV2", "BATCH_MATMUL"),
    "resolve_customop_matmul": ("MatMul", "FULLY_CONNECTED"),
    "resolve_customop_max_pool_with_argmax": ("MaxPoolWithArgmax", "MAX_POOL_2D and ARG_MAX"),
    "resolve_customop_splitv": ("SplitV", "SPLIT_V"),
    "resolve_former_customop": ("BroadcastTo", "BROADCAST_TO"),
}


@rule("resolve_flex_ops", RESOLVE_CUSTOM_OPS, on=Kind.CUSTOM, **_EARLY)
def resolve_flex_op(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Where LiteRT's own kernel takes the type and the rank."""
    is_flex = op.custom_code.startswith(FLEX)
    return resolve(op, b) if is_flex and tensorflow_name(op) != "Erf" else None


@rule(RESOLVE_CUSTOM_OPS, on=Kind.CUSTOM, effect=Effect.ROUNDING, stage=Stage.LOWER)
def spell_out_erf(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """No built-in operator equals Erf, so it becomes a formula that is right to float rounding."""
    return resolve(op, b) if tensorflow_name(op) == "Erf" else None


@rule("fold_add_v2", on=Kind.CUSTOM, stage=Stage.RECOGNIZE)
def fold_add_v2(op: Op, b: Builder) -> Tensor | None:
    """Of any numeric type, with broadcasting."""
    if tensorflow_name(op) != "AddV2" or not all(tensor.is_constant for tensor in op.inputs):
        return None
    return b.constant(evaluate(as_builtin(op), b.session.child)[0])


def _declare_for_one(pass_name: str, operator: str, result: str) -> None:
    def resolve_one(op: Op, b: Builder) -> Sequence[Tensor] | None:
        return resolve(op, b) if tensorflow_name(op) == operator else None

    resolve_one.__name__, resolve_one.__doc__ = pass_name, f"{operator} becomes {result}."
    declare(
        pass_name, f"Replaces a custom or Flex {operator} by built-in operators.", named_only=True
    )
    rule(pass_name, RESOLVE_CUSTOM_OPS, on=Kind.CUSTOM, **_EARLY)(resolve_one)


for _name, (_operator, _result) in _PASSES_FOR_ONE.items():
    _declare_for_one(_name, _operator, _result)
