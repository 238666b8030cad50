"""Hypothesis strategies for a model together with the options to optimize it under."""

import random
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

import fuzz.idioms  # noqa: F401  (its steps join STEPS)
from fuzz.graphs import FLAVOURS, STEPS, random_model
from fuzz.mutations import MUTATIONS, mutated
from fuzz.retyping import RETYPINGS, retype
from tflopt.formats import dumps
from tflopt.options import Options
from tflopt.passes import PASSES
from tflopt.recipes.listing import read_entries
from tflopt.recipes.subjects import subjects_of
from tflopt.rewrite import Effect
from tflopt.rewrite.session import Settings
from tflopt.targets import TARGETS, Limits

ENTRIES = read_entries(Path(__file__).parents[2] / "recipes.txt")
# After a lossy rewrite there is nothing to compare, so only their own recipes name those passes.
_NAMES = sorted(
    name
    for name, entry in PASSES.items()
    if entry.effect is not Effect.LOSSY and name != "freeze_shapes"
)
_LIMITS = ("", "", "", "", "", "avoid", "avoid", "runtime", "rank")
_SEEDS = st.integers(0, 2**32)


@cache
def built_recipe(name):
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
    limit: str = ""
    format: str = "tflite"
    retyping: str = ""
    eager: bool = False
    """Whether the cpu target's rules fire although they gain nothing."""

    def build(self):
        passes, target, shapes = list(self.passes), self.target, {}
        if self.source in FLAVOURS:
            model = random_model(self.source, self.seed, self.steps)
        else:
            content, own = built_recipe(self.source)
            model = mutated(content, self.steps)
            at = self.seed % (len(passes) + 1)
            passes[at:at] = own.passes if passes or not self.level else ()
            shapes = own.settings.input_shapes
            target = target if own.target == "portable" else own.target
        if self.retyping:
            retype(model, self.retyping, self.seed)
        settings = Settings(input_shapes=shapes, limits=self._limits(model))
        options = Options(self.level, tuple(passes), target=target, settings=settings)
        return dumps(model, model.format), options

    def scattered(self):
        """Hypothesis favours variations on one example. This makes each a different model."""
        rng = random.Random(repr(self))
        source = rng.choice(FLAVOURS if self.source in FLAVOURS else list(ENTRIES))
        names = sorted(STEPS if self.source in FLAVOURS else MUTATIONS)
        steps = [(rng.choice(names), rng.getrandbits(32)) for _ in self.steps]
        passes = _some_passes(rng.random(), len(self.passes))
        return self._replace(source=source, seed=rng.getrandbits(32), steps=steps, passes=passes)

    def _limits(self, model):
        rng = random.Random(self.seed)
        return {
            "avoid": Limits(avoided_ops=frozenset([rng.choice([op.kind for op in model.ops])])),
            "runtime": Limits(max_runtime=rng.choice(((1, 15), (2, 3), (2, 7)))),
            "rank": Limits(max_rank=5),
        }.get(self.limit, Limits())


def _some_passes(seed, count):
    return random.Random(seed).sample(_NAMES, count)


def _cases(sources, steps, least, most):
    listed = st.lists(
        st.tuples(st.sampled_from(sorted(steps)), _SEEDS), min_size=least, max_size=most
    )
    passes = st.just([]) | st.builds(_some_passes, _SEEDS, st.integers(1, 25))
    targets = st.sampled_from(["portable", *TARGETS])
    return st.builds(
        Case,
        st.sampled_from(sources),
        _SEEDS,
        listed,
        passes,
        st.sampled_from((2, 3, 3, 1, 0)),
        targets,
        st.sampled_from(_LIMITS),
        st.sampled_from(("tflite",) * 5 + ("circle",)),
        st.sampled_from(("",) * 9 + tuple(RETYPINGS)),
    ).filter(lambda case: case.passes or case.level or case.source not in FLAVOURS)


def _eagerly(case):
    return case._replace(level=3, target="cpu", eager=True)


_GRAPHS = _cases(FLAVOURS, STEPS, 4, 14)
_RECIPES = _cases(list(ENTRIES), MUTATIONS, 1, 3)
CASES = _GRAPHS | _RECIPES | (_GRAPHS | _RECIPES).map(_eagerly)
