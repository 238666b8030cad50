"""The lowest latency on LiteRT with XNNPACK."""

from tflopt.targets.target import Target


class Cpu(Target):
    name = "cpu"
