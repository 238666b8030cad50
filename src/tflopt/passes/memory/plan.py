"""The offline memory plan: keeping a loaded one, and writing a better one."""

from collections.abc import Sequence

from tflopt.errors import Refusal, TfloptError
from tflopt.ir import Model, Op
from tflopt.passes.memory.checking import plan_fault
from tflopt.passes.memory.packing import Packing
from tflopt.rewrite import Editor, Stage, declare, model_rule
from tflopt.targets.arena import (
    ALIGNMENT,
    PLAN,
    Demand,
    Offsets,
    arena_bytes,
    as_offsets,
    current_plan,
    encode_plan,
    stored_offsets,
)

declare("plan_memory", "Writes an offline memory plan for Micro, where that shrinks the arena.")

_LARGEST_ARENA = 2**31 - 1


@model_rule("plan_memory", "strip_for_firmware", stage=Stage.PLAN)
def keep_loaded_plan(model: Model, edit: Editor) -> None:
    """A loaded plan follows its tensors through the rewrites, for as long as it is right."""
    if edit.session.rewrites and (offsets := _carried(model, model.main.ops)):
        demand = Demand(model)
        if demand.arena_size(offsets) <= demand.arena_size({}):
            _store(model, offsets)
            return
    if edit.session.rewrites and PLAN in dict(model.metadata):
        model.note(f"the metadata '{PLAN}' described the old graph, and was dropped")
        _store(model, {})


@model_rule("plan_memory", stage=Stage.PLAN, targets=("micro",))
def write_plan(model: Model, edit: Editor) -> None:
    """Gives each tensor its place in the arena, unless Micro or the loaded plan does as well."""
    demand, loaded = Demand(model), current_plan(model)
    if PLAN in dict(model.metadata):
        fault = "it does not fit the graph" if loaded is None else _fault(model, loaded)
        if fault:
            model.note(f"the metadata '{PLAN}' was dropped: {fault}")
            _store(model, loaded := {})
            edit.record(model.main)
    if reason := unplannable(model):
        raise Refusal(reason)
    choices = [loaded or {}, {}, Packing(demand).offsets()]
    best = min(choices, key=demand.arena_size)
    if (size := demand.arena_size(best)) > _LARGEST_ARENA:
        raise Refusal("a plan's offsets have only 32 bits")
    if best is not choices[0]:
        if fault := _fault(model, best):
            raise TfloptError(f"the new memory plan is wrong: {fault}; --skip plan_memory")
        _store(model, best)
        edit.record(model.main)
    model.note(f"Micro's planned arena is {size:,} bytes")


def reachable_arena(model: Model, order: Sequence[Op]) -> int:
    """What `plan_memory` would leave, if the main graph ran in this order."""
    demand = Demand(model, order)
    return min(map(demand.arena_size, ({}, Packing(demand).offsets(), _carried(model, order))))


def unplannable(model: Model) -> str | None:
    """Some kernels resize their results, which would then outgrow their places."""
    for tensor in (tensor for op in model.main.ops for tensor in op.outputs):
        if not tensor.dtype.bits and tensor.producer and not tensor.producer.pinned:
            return f"'{tensor.name}' has no fixed size"
        if tensor.dtype.bits and not 0 <= arena_bytes(tensor) - tensor.nbytes < ALIGNMENT:
            return f"the stored shape of '{tensor.name}' is not the one that is computed"
    return None


def _carried(model: Model, order: Sequence[Op]) -> Offsets:
    """The loaded plan's offsets for the main graph, if they still hold."""
    stored = stored_offsets(model)
    loaded = ((t, t.origin) for t in model.main.tensors if t.origin and t.origin.graph == 0)
    offsets = as_offsets((t, stored[was.tensor]) for t, was in loaded if was.tensor < len(stored))
    return offsets if offsets and not plan_fault(model.main, order, offsets) else {}


def _fault(model: Model, offsets: Offsets) -> str | None:
    return plan_fault(model.main, model.main.ops, offsets)


def _store(model: Model, offsets: Offsets) -> None:
    model.metadata = [entry for entry in model.metadata if entry[0] != PLAN]
    if offsets:
        model.metadata.append((PLAN, encode_plan(model, offsets)))
