"""Replaces operators that call other graphs, and inlines those that call one graph once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from tflopt.ir import Kind, Model, Op, Tensor
from tflopt.ir.calls import called_graphs
from tflopt.ops.inference import infer_shapes
from tflopt.passes.recurrent.replay import Replay
from tflopt.rewrite import Builder, Editor, Refusal, Stage, declare, model_rule
from tflopt.rewrite.engine import remove_uncalled

declare("inline_constant_if", "Replaces an IF with a constant condition by the branch taken.")
declare("inline_composites", "Replaces a STABLEHLO_COMPOSITE by its decomposition.")

Results = Sequence[Tensor | None] | None
"""A tensor for each output, or None for an output that nothing reads; or no match."""

_NATIVE_IN_XNNPACK = ("odml.scaled_dot_product_attention",)


@model_rule("inline_constant_if", stage=Stage.RECOGNIZE)
def inline_constant_branches(model: Model, edit: Editor) -> None:
    """The other branch goes."""

    def inline(op: Op, b: Builder) -> Results:
        if (condition := op.input.scalar) is None:
            return None
        branch = op.options["then_subgraph_index" if condition else "else_subgraph_index"]
        return Replay(b).run(branch, op.inputs[1:])

    replace_calls(model, edit, Kind.IF, inline)


@model_rule("inline_composites", stage=Stage.RECOGNIZE, targets=("cpu",))
def inline_composites(model: Model, edit: Editor) -> None:
    """Each call splits XNNPACK's partition. Other accelerators match composites by name."""
    callers = Counter(callee for op in model.ops for callee in op.subgraphs)

    def inline(op: Op, b: Builder) -> Results:
        callee = op.options["decomposition_subgraph_index"]
        if not b.named and op.options["name"] in _NATIVE_IN_XNNPACK:
            raise Refusal("XNNPACK has a kernel for it")
        if not b.named and callers[callee] > 1 and b.session.settings.level < 3:
            raise Refusal("the file would grow")
        return Replay(b).run(callee, op.inputs)

    replace_calls(model, edit, Kind.STABLEHLO_COMPOSITE, inline)


def replace_calls(
    model: Model, edit: Editor, kind: Kind, build: Callable[[Op, Builder], Results]
) -> None:
    """Offers `build` each call without side effects. What it learns about shapes is passed on."""

    def checked(op: Op, b: Builder) -> Mapping[Tensor, Tensor] | None:
        if op.pinned:
            raise Refusal("it has side effects")
        if (results := build(op, b)) is None:
            return None
        pairs = {old: new for old, new in zip(op.outputs, results, strict=True) if new}
        for old, new in pairs.items():
            _pool_shapes(old, new)
        return pairs

    if not (calls := [op for op in model.ops if op.kind is kind]):
        return
    called, changed = set(called_graphs(model.ops)), False
    for op in calls:
        results = op.outputs
        if op.graph and edit.attempt(op, checked) is not None:
            changed = True
            for tensor in results:
                if not tensor.is_output:
                    tensor.forget_stored_shape()
    if changed:
        remove_uncalled(model, called.union(called_graphs(model.ops)))
        infer_shapes(model)


def _pool_shapes(old: Tensor, new: Tensor) -> None:
    """They hold the same values, so a size that is fixed in either is fixed in both."""
    if not new.ranked or (old.ranked and old.rank != new.rank):
        raise Refusal("a result's rank is in doubt")
    pairs = list(zip(old.shape if old.ranked else new.shape, new.shape, strict=True))
    if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
        raise Refusal("a result's shape is in doubt")
    old.shape = new.shape = tuple(a if isinstance(a, int) else b for a, b in pairs)
    old.ranked = True
