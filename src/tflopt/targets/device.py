"""A target that runs a model whole or not at all."""

from typing import ClassVar

from tflopt.ir import DType, Kind, Op
from tflopt.ops.attributes import FLEX
from tflopt.targets.kernels import Bans, Kernels
from tflopt.targets.target import Change, Target


class Device(Target):
    kernels: ClassVar[Kernels]
    faults: ClassVar[Bans]
    """The forms that it takes, and then computes wrongly."""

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
        return super().objection(change)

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
