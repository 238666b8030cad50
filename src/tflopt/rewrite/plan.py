"""From a level and pass names to the rules that run, and their order."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from tflopt.errors import UsageError
from tflopt.rewrite.rules import PASSES, RULES, Pass, Rule, Stage
from tflopt.rewrite.session import Selected

_LEFT_OUT = ("fuse_bcq", "sparsify_", "shuffle_weight_to_16x1float32")


class Step(NamedTuple):
    rules: list[Selected]
    once: bool = False
    """Whether each operator is offered only once, and new ones not at all."""
    single_sweep: bool = False
    """Whether it leaves to a later step what one sweep misses."""


class Plan(NamedTuple):
    steps: list[Step]
    finish: Step
    """What runs after everything else, the expansion of Circle's operators included."""

    @property
    def selected(self) -> list[Selected]:
        return [selected for step in (*self.steps, self.finish) for selected in step.rules]


def find_pass(name: str) -> Pass:
    if name not in PASSES and name.startswith(_LEFT_OUT):
        raise UsageError(f"{name} is left out: it makes a weight format for Samsung's own runtime")
    if name not in PASSES:
        nearest = get_close_matches(name, PASSES, n=1, cutoff=0)[0]
        raise UsageError(f"there is no pass '{name}'; did you mean '{nearest}'?")
    return PASSES[name]


def make_plan(level: int, names: Sequence[str], skips: Sequence[str], target: str) -> Plan:
    """Each pass first runs alone: the named ones in their order, then the level's stage by stage.

    The simplifying rules then repeat together until nothing changes, and after each later stage
    so do all that have joined.
    """
    skipped = {rule for name in skips for rule in find_pass(name).rules}
    named = [find_pass(name) for name in dict.fromkeys(names) if name not in skips]
    single = {p for p in named if p.runs_once or any(p.undoes(other) for other in named)}

    def chosen(passes: Iterable[Pass]) -> list[Selected]:
        rules = (Selected(r, p.name, True) for p in passes for r in p.rules if r not in skipped)
        return list({selected.rule: selected for selected in rules}.values())

    undone = {r for p in PASSES.values() if any(p.undoes(n) for n in named) for r in p.rules}
    taken = skipped | undone | {rule for p in named for rule in p.rules}
    repeated = chosen(p for p in named if p not in single) + _level_rules(level, target, taken)

    def staged(first: Stage, last: Stage, rules: list[Selected]) -> list[Selected]:
        return [selected for selected in rules if first <= selected.rule.stage <= last]

    steps = [Step(staged(Stage.RECOGNIZE, Stage.TILE, chosen([p])), p in single) for p in named]
    for stage in (Stage.RECOGNIZE, Stage.SIMPLIFY, Stage.LAYOUT, Stage.LOWER, Stage.TILE):
        joining = staged(stage, stage, repeated)
        for name in dict.fromkeys(s.pass_name for s in joining if not s.named):
            steps.append(Step([s for s in joining if s.pass_name == name], single_sweep=True))
        if stage is not Stage.RECOGNIZE:
            first = stage if stage is Stage.SIMPLIFY else Stage.RECOGNIZE
            steps.append(Step(staged(first, stage, repeated)))
    last = staged(Stage.FINISH, Stage.PLAN, chosen(p for p in named if p in single) + repeated)
    last = sorted({s.rule: s for s in last}.values(), key=lambda selected: selected.rule.stage)
    return Plan([step for step in steps if step.rules], Step(last, once=True))


def describe_skips(unskipped: Plan, skips: Sequence[str]) -> Iterator[str]:
    """Where a skip does less or more than its name says."""
    for name in dict.fromkeys(skips):
        rules = find_pass(name).rules
        owners = dict.fromkeys(s.pass_name for s in unskipped.selected if s.rule in rules)
        if not owners:
            yield f"--skip {name} has no effect: none of its rules was selected"
        elif others := [owner for owner in owners if owner not in skips]:
            yield f"--skip {name} also switches off rules of {', '.join(others)}"


def _level_rules(level: int, target: str, taken: set[Rule]) -> list[Selected]:
    rules = []
    for rule in sorted(RULES, key=lambda rule: rule.stage):
        owners = [name for name in rule.passes if not PASSES[name].named_only]
        if owners and rule not in taken and rule.is_in_level(level, target):
            rules.append(Selected(rule, owners[0], named=False))
    return rules
