"""A target that runs a model whole or not at all."""

from dataclasses import replace
from typing import ClassVar

from tflopt.ir import DType, Kind, Op
from tflopt.ops.attributes import FLEX
from tflopt.targets.kernels import Bans, Kernels
from tflopt.targets.target import Change, Judge, Refused, Target


class Device(Target):
    kernels: ClassVar[Kernels]
    faults: ClassVar[Bans]
    """The forms that it takes, and then computes wrongly."""
    neighbourly: ClassVar[Bans] = Bans()
    """Those of its bans that an operator can come under when only its neighbours change."""

    @classmethod
    def judge(cls, op: Op) -> str | None:
        if reason := cls.kernels(op):
            return reason
        return f"it runs, but {fault}" if (fault := cls.faults(op)) else None

    def refusal(self, op: Op) -> str | None:
        return self.judge(op)

    def objection(self, change: Change) -> str | None:
        if any(op.kind is Kind.WHILE for op in change.removed) and not any(
            op.kind is Kind.WHILE for op in change.added
        ):
            return None  # Folding and the legalizer have yet to see the unrolled steps.
        return super().objection(change) or bypass_objection(change, self.neighbourly)

    def misread(self, op: Op) -> Refused | None:
        """What is wrong with how the file states the operator's tensors. No lowering helps."""
        return None

    def refusals(self) -> list[Refused]:
        refused = super().refusals()
        listed = {entry.op for entry in refused}
        others = (op for op in self.model.main.ops if op not in listed)
        return refused + list(filter(None, map(self.misread, others)))

    def remedy(self, op: Op) -> str:
        tensors = op.inputs + op.outputs
        if op.kind is Kind.UNIDIRECTIONAL_SEQUENCE_LSTM and op.input.dtype.is_float:
            return "--pass unroll_unidirseqlstm"
        if op.kind is Kind.CUSTOM:
            return "--pass resolve_custom_ops" if op.custom_code.startswith(FLEX) else ""
        if any(t.dtype is DType.INT64 and (t.is_input or t.is_output) for t in tensors):
            return "--pass io_to_int32"
        has_dynamic_input = not all(tensor.is_static for tensor in self.model.main.inputs)
        if has_dynamic_input and not all(t.is_static and t.sizes is None for t in tensors):
            return "--pass freeze_shapes"
        return ""


def bypass_objection(change: Change, judge: Judge) -> str | None:
    """What `judge` would have against the readers of an operator that is dropped as idle."""
    for idle in () if change.added else change.removed:
        is_bypassed = len(idle.outputs) == 1 and idle.inputs and not idle.input.is_constant
        if not is_bypassed or idle.input.shape != idle.output.shape:
            continue
        for reader in (op for op in idle.output.readers if op not in change.removed):
            inputs = tuple(idle.input if t is idle.output else t for t in reader.inputs)
            if reason := Change([reader], [replace(reader, inputs=inputs)]).newly_refused(judge):
                return reason
    return None
