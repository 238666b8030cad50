"""Compares two models on LiteRT: each changed region on its own, and the final outputs."""

from tflopt.verify.comparison import verify
from tflopt.verify.verdict import Verdict

__all__ = ["Verdict", "verify"]
