"""Takes the cost model's veto away, because at the sizes of random graphs it refuses most rules."""

import random
from contextlib import contextmanager
from unittest.mock import patch

from tflopt.passes.cpu import choice
from tflopt.targets.cpu import Cpu

_FORCED = 4


@contextmanager
def any_proposal(seed):
    """A few random proposals are taken, whatever they cost. Each must be right all the same."""
    rng, forced = random.Random(seed), []
    is_worthwhile, objection = choice.is_worthwhile, Cpu.objection

    def is_taken(added, removed):
        if len(forced) < _FORCED and rng.random() < 0.5:
            forced.append(added)
            return True
        return is_worthwhile(added, removed)

    def objects(target, change):
        return None if change.added in forced else objection(target, change)

    with (
        patch.object(choice, "is_worthwhile", is_taken),
        patch.object(choice, "total_cost", lambda ops: rng.random()),
        patch.object(Cpu, "objection", objects),
    ):
        yield
