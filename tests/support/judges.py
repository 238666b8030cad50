"""The real back ends, which say whether a model runs on a device without the device.

Each runs in a child process, because they crash on some models and print their findings on stderr.
"""

import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from tflopt.runtime.child import Child, RunError

VULKAN_PREFIX = Path(os.environ.get("TFLOPT_VULKAN", "/usr"))
_DRIVER = next(VULKAN_PREFIX.glob("share/vulkan/icd.d/lvp_icd*.json"), None)

needs_gpu = pytest.mark.skipif(
    not _DRIVER, reason="no lavapipe Vulkan driver under $TFLOPT_VULKAN or /usr"
)
needs_micro = pytest.mark.skipif(not find_spec("tflite_micro"), reason="tflite-micro is absent")
needs_vela = pytest.mark.skipif(not find_spec("ethosu"), reason="ethos-u-vela is absent")

_MICRO_ARENA = 256 << 20


class Ruling(NamedTuple):
    runs: bool
    log: str
    """What the back end printed, which names what it refused."""
    outputs: list | None = None
    """Only where inputs were given."""

    @property
    def arena(self):
        """The bytes that Micro planned for tensors. Its other allocations depend on the host."""
        return int(re.search(r"Arena allocation head (\d+)", self.log)[1])


class Judges(Child):
    """Use it in a `with` block. Without inputs, a model is only loaded."""

    def __init__(self):
        variables = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "VK_ICD_FILENAMES": str(_DRIVER),
            "LD_LIBRARY_PATH": str(VULKAN_PREFIX / "lib"),
        }
        super().__init__(environment=os.environ | variables)

    def gpu(self, content, inputs=None):
        """Whether LiteRT's GPU accelerator takes the whole model. It computes in float32."""
        return self._ask(_run_on_gpu, content, inputs)

    def micro(self, content, inputs=None):
        return self._ask(_run_on_micro, content, inputs)

    def _ask(self, run, content, inputs):
        with tempfile.NamedTemporaryFile("r", errors="replace") as log:
            try:
                outputs = self.call(_logging_to, log.name, run, content, inputs)
            except RunError as error:
                return Ruling(False, f"{log.read()}{error}")
            return Ruling(True, log.read(), outputs)


def ethos_u55_ops_on_cpu(content):
    """How many operators Vela leaves to the CPU, or None where it fails."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.tflite").write_bytes(content)
        command = [sys.executable, "-m", "ethosu.vela", "model.tflite"]
        command += ["--accelerator-config", "ethos-u55-128"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    found = re.search(r"CPU operators = (\d+)", done.stdout)
    return int(found[1]) if found else None


def _logging_to(path, run, content, inputs):
    with Path(path).open("w") as log:
        os.dup2(log.fileno(), 2)
    return run(content, inputs)


def _run_on_gpu(content, inputs):
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.hardware_accelerator import HardwareAccelerator
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_litert.options import GpuOptions, Options

    options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=True))
    with CompiledModel.from_buffer(content, options=options) as model:
        if not model.is_fully_accelerated():
            raise RuntimeError("some operators are left on the CPU")
        if inputs is None:
            return None
        # The compiled model takes its buffers in the signature's order, and not in the graph's.
        cpu = Interpreter(model_content=content)
        cpu.allocate_tensors()
        sources, results = cpu.get_input_details(), cpu.get_output_details()
        signature = model.get_signature_by_index(0)
        given, taken = model.create_input_buffers(0), model.create_output_buffers(0)
        indices = cpu._get_full_signature_list().get(signature["key"])

        def in_graph_order(buffers, side, details):
            if not indices:
                return buffers
            order = [indices[side][name] for name in signature[side]]
            return [buffers[order.index(detail["index"])] for detail in details]

        for buffer, value in zip(in_graph_order(given, "inputs", sources), inputs, strict=True):
            buffer.write(np.ascontiguousarray(value))
        model.run_by_index(0, given, taken)
        return [
            np.array(buffer.read(int(d["shape"].prod()), d["dtype"])).reshape(d["shape"])
            for buffer, d in zip(in_graph_order(taken, "outputs", results), results, strict=True)
        ]


def _run_on_micro(content, inputs):
    import tflite
    from tflite_micro.python.tflite_micro.runtime import Interpreter

    interpreter = Interpreter.from_bytes(content, arena_size=_MICRO_ARENA)
    interpreter.print_allocations()
    if inputs is None:
        return None
    for index, value in enumerate(inputs):
        interpreter.set_input(value, index)
    interpreter.invoke()
    count = tflite.Model.GetRootAs(content).Subgraphs(0).OutputsLength()
    return [np.array(interpreter.get_output(index)) for index in range(count)]
