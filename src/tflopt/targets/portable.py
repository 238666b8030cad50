"""The default target: a model keeps running wherever it ran."""

from collections.abc import Iterable

from tflopt.ir import Model, Op
from tflopt.ops import spec_of
from tflopt.targets import npu
from tflopt.targets.device import Device, bypass_objection
from tflopt.targets.gpu import Gpu
from tflopt.targets.micro import Micro
from tflopt.targets.target import Change, Limits, Target

_LARGEST_FLASH = 16 << 20


class Portable(Target):
    """Rewrites keep a guarded device guarded, so a second run is never freer than the first."""

    name = "portable"

    def __init__(self, model: Model, limits: Limits) -> None:
        super().__init__(model, limits)
        plausible: list[type[Device]] = [Gpu, Micro] if _fits_flash(model) else [Gpu]
        # The GPU takes some arithmetic on constants alone, although its table asks for folding.
        ops = [op for op in model.ops if not _is_constant_arithmetic(op)]
        self.devices = [device for device in plausible if not any(map(device.kernels, ops))]
        """Those that ran the whole model."""
        self.suits_npu = _has_only_integer_layers(model)
        self._inherited = {d.neighbourly(op) for d in self.devices for op in model.ops}

    def refusal(self, op: Op) -> str | None:
        """No objection foresees all new neighbours, so the legalizer parts the bad ones."""
        for device in self.devices:
            if (reason := device.neighbourly(op)) and reason not in self._inherited:
                return f"on the {device.name} target, which ran the model, {reason}"
        return None

    def objection(self, change: Change) -> str | None:
        if _has_float(change.added) and not _has_float(change.removed):
            return "a float operator would enter an integer region"
        for device in self.devices:
            if complaint := change.newly_refused(device.judge):
                return f"the {device.name} target, which runs the model, would refuse {complaint}"
        if complaint := bypass_objection(change, self.refusal):
            return complaint
        if self.suits_npu and _off_npu(change.added) > _off_npu(change.removed):
            return "an integer NPU would leave more operators to the CPU"
        return None


def _is_constant_arithmetic(op: Op) -> bool:
    return spec_of(op).elementwise and len(op.inputs) == 2 and all(t.is_constant for t in op.inputs)


def _fits_flash(model: Model) -> bool:
    tensors = (tensor for graph in model.graphs for tensor in graph.tensors)
    return sum(tensor.nbytes for tensor in tensors if tensor.is_literal) <= _LARGEST_FLASH


def _has_only_integer_layers(model: Model) -> bool:
    layers = [op for op in model.ops if spec_of(op).weights]
    if layers:
        return all(op.output.quant for op in layers)
    return any(tensor.quant for graph in model.graphs for tensor in graph.inputs)


def _off_npu(ops: Iterable[Op]) -> int:
    return sum(npu.judge(op) is not None for op in ops)


def _has_float(ops: Iterable[Op]) -> bool:
    return any(tensor.dtype.is_float for op in ops for tensor in (*op.operands, *op.outputs))
