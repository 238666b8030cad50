"""Compares two models on LiteRT."""

from tflopt.verify.outputs import Verdict, verify

__all__ = ["Verdict", "verify"]
