"""Models on which a plausible rewrite is wrong. Verification is off, and the batch is 3."""

import json

import pytest

from support import SHARED, assert_same_results, rewritten
from support.shared import needs_shared
from tflopt.formats import loads
from tflopt.targets import TARGETS

pytestmark = needs_shared
INDEX = SHARED / "traps" / "traps.json"
TRAPS = {trap["model"]: trap for trap in json.loads(INDEX.read_text())} if INDEX.exists() else {}


def checked(name, *passes, **options):
    before = (SHARED / "traps" / f"{name}.tflite").read_bytes()
    after = rewritten(before, *passes, **options)
    # A fused requantization rounds once where the original rounds twice.
    assert_same_results(before, after, steps=1)
    return loads(after).op_counts()


@pytest.mark.parametrize("name", TRAPS)
def test_right_under_the_passes_that_it_tempts(name):
    passes = TRAPS[name]["passes"]
    for single in passes:
        checked(name, single)
    checked(name, *passes)
    counts = checked(name, *passes, level=2)
    assert {op: counts[op] for op, most in TRAPS[name]["most"].items() if counts[op] > most} == {}


@pytest.mark.parametrize("name", TRAPS)
def test_right_under_every_level_and_target(name):
    for level in (1, 2, 3):
        for target in TARGETS:
            checked(name, level=level, target=target)
