"""Hypothesis strategies for a model together with the options to optimize it under."""

import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

from fuzz.graphs import FLAVOURS, STEPS, random_model
from fuzz.mutations import MUTATIONS, mutated
from tflopt.formats import dumps
from tflopt.ir import Format
from tflopt.options import Options
from tflopt.passes import PASSES
from tflopt.recipes.listing import read_entries
from tflopt.recipes.subjects import subjects_of
from tflopt.rewrite import Effect
from tflopt.targets import TARGETS

ENTRIES = read_entries(Path(__file__).parents[2] / "recipes.txt")
_NAMES = sorted(name for name, entry in PASSES.items() if entry.effect is not Effect.INTERFACE)
_SEEDS = st.integers(0, 2**32)


@cache
def _recipe(name):
    with tempfile.TemporaryDirectory() as scratch:
        (subject,) = subjects_of(ENTRIES[name], Path(scratch))
        return subject.source.read_bytes(), subject.options


class Case(NamedTuple):
    """`source` is a flavour of random graph, or a recipe's name."""

    source: str
    seed: int
    steps: list[tuple[str, int]]
    passes: list[str]
    level: int
    target: str

    def build(self):
        passes, target = list(self.passes), self.target
        if self.source in FLAVOURS:
            model = random_model(self.source, self.seed, self.steps)
        else:
            content, own = _recipe(self.source)
            model = mutated(content, self.steps)
            at = self.seed % (len(passes) + 1)
            passes[at:at] = [name for name in own.passes if name in _NAMES]
            target = target if own.target == "portable" else own.target
        return dumps(model, Format.TFLITE), Options(self.level, tuple(passes), target=target)


def _cases(sources, steps, least, most):
    listed = st.lists(
        st.tuples(st.sampled_from(sorted(steps)), _SEEDS), min_size=least, max_size=most
    )
    passes = st.lists(st.sampled_from(_NAMES), max_size=25, unique=True)
    targets = st.sampled_from(["portable", *TARGETS])
    return st.builds(
        Case, st.sampled_from(sources), _SEEDS, listed, passes, st.integers(0, 3), targets
    )


_RECIPES = [name for name in ENTRIES if _recipe(name)[0][4:8] == b"TFL3"]
CASES = _cases(FLAVOURS, STEPS, 4, 14) | _cases(_RECIPES, MUTATIONS, 1, 3)
