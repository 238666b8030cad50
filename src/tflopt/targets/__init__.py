"""What each back end accepts and what it costs there."""

from tflopt.targets.cpu import Cpu
from tflopt.targets.gpu import Gpu
from tflopt.targets.micro import Micro
from tflopt.targets.portable import Portable
from tflopt.targets.target import Change, Limits, Refused, Target

TARGETS: dict[str, type[Target]] = {target.name: target for target in (Portable, Cpu, Gpu, Micro)}

__all__ = ["TARGETS", "Change", "Limits", "Refused", "Target"]
