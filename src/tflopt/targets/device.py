"""A target that runs a model whole or not at all."""

from typing import ClassVar

from tflopt.ir import Kind, Op
from tflopt.targets.kernels import Bans, Kernels
from tflopt.targets.target import Target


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

    def remedy(self, op: Op) -> str:
        if op.kind is Kind.UNIDIRECTIONAL_SEQUENCE_LSTM and op.input.dtype.is_float:
            return "--pass unroll_unidirseqlstm"
        if not all(tensor.is_static for tensor in op.inputs + op.outputs):
            return "--pass freeze_shapes"
        return ""
