"""Helpers for tests. They run LiteRT directly, so that no test trusts tflopt's own verifier."""

from support.oracle import assert_same_results, run_model
from support.rewriting import assert_refuses, optimized, rewritten
from support.shared import SHARED, shared_files

__all__ = [
    "SHARED",
    "assert_refuses",
    "assert_same_results",
    "optimized",
    "rewritten",
    "run_model",
    "shared_files",
]
