"""The real models that lie beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).absolute().parents[3] / "shared"
COMPILED = ("deeplabv3_dm05_edgetpu", "npu_dispatch_precompiled", "person_detect_vela")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def shared_files(folder):
    """Parameters for every model in a folder, or one that skips."""
    paths = sorted(p for p in (SHARED / folder).glob("*") if p.suffix in (".tflite", ".circle"))
    return [pytest.param(p, id=p.name) for p in paths] or [pytest.param(None, marks=needs_shared)]
