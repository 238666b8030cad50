"""Rules, the passes that select them, and the registry of both."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from tflopt.ir import Graph, Kind, Model, Op, Tensor

if TYPE_CHECKING:
    from tflopt.rewrite.builder import Builder
    from tflopt.rewrite.editor import Editor

Replacement = Tensor | Sequence[Tensor] | Mapping[Tensor, Tensor] | None
"""One tensor for each output of the operator, or new tensors for any old ones, or no match."""

OpRule = TypeVar("OpRule", bound=Callable[[Op, "Builder"], Replacement])
GraphRule = TypeVar("GraphRule", bound=Callable[[Graph, "Editor"], None])
ModelRule = TypeVar("ModelRule", bound=Callable[[Model, "Editor"], None])


class Effect(IntEnum):
    """What a rule does to the results, from weakest to strongest."""

    EXACT = 1
    ROUNDING = 2
    LOSSY = 3
    INTERFACE = 4

    def __str__(self) -> str:
        return self.name.lower()


class Stage(IntEnum):
    """When a rule joins a level's run. It stays on from then, to clean up after later stages."""

    RECOGNIZE = auto()
    """Large patterns, before smaller rewrites take them apart."""
    SIMPLIFY = auto()
    LAYOUT = auto()
    """Decisions over whole regions, which need a clean graph."""
    LOWER = auto()
    """Rewrites for the target's kernels, which hide patterns from the stages before."""
    TILE = auto()
    """Cutting the work into pieces, once the operators are the ones that will run."""
    FINISH = auto()
    """Runs once and alone, at the end: sharing constants, ordering."""
    PLAN = auto()
    """Runs once after that, when every operator and tensor has its place in the file."""


class Scope(Enum):
    OP = auto()
    GRAPH = auto()
    MODEL = auto()


@dataclass(frozen=True, eq=False)
class Rule:
    function: Callable[..., Any]
    passes: tuple[str, ...]
    scope: Scope
    kinds: tuple[Kind, ...] = ()
    effect: Effect = Effect.EXACT
    stage: Stage = Stage.SIMPLIFY
    level: int = 1
    """The lowest level that may select it. Its effect can raise that."""
    targets: tuple[str, ...] = ()
    """The targets whose levels select it; none means all."""
    fused: bool = False
    """Whether it is offered operators with a fused activation, which it must then keep."""
    any_op: bool = False
    """Whether it is offered operators that are pinned, unranked or opaque."""
    may_grow: bool = False
    """Whether it is exempt from the limit on new constants, which holds below -O3."""

    @property
    def name(self) -> str:
        return self.function.__name__

    def is_in_level(self, level: int, target: str) -> bool:
        is_safe = self.effect <= min(level, Effect.ROUNDING)
        return is_safe and level >= self.level and target in (self.targets or (target,))


class RuleOptions(TypedDict, total=False):
    effect: Effect
    stage: Stage
    level: int
    targets: tuple[str, ...]
    fused: bool
    any_op: bool
    may_grow: bool


@dataclass(frozen=True, eq=False)
class Pass:
    name: str
    summary: str
    named_only: bool
    inverse: tuple[str, ...]
    once: bool

    @property
    def rules(self) -> list[Rule]:
        return [rule for rule in RULES if self.name in rule.passes]

    @property
    def effect(self) -> Effect:
        return max(rule.effect for rule in self.rules)

    @property
    def runs_once(self) -> bool:
        return self.once or self.effect is Effect.INTERFACE

    def undoes(self, other: Pass) -> bool:
        return other.name in self.inverse or self.name in other.inverse


PASSES: dict[str, Pass] = {}
RULES: list[Rule] = []


def declare(
    name: str,
    summary: str,
    *,
    named_only: bool = False,
    inverse: Iterable[str] = (),
    once: bool = False,
) -> None:
    """Declares a pass. Rules in any file join it by its name.

    No level selects a `named_only` pass. Naming a pass switches off those in `inverse`.
    """
    if name in PASSES:
        raise ValueError(f"the pass '{name}' is declared twice")
    PASSES[name] = Pass(name, summary, named_only, tuple(inverse), once)


def rule(
    *passes: str, on: Kind | Iterable[Kind], **options: Unpack[RuleOptions]
) -> Callable[[OpRule], OpRule]:
    """Registers a function from an operator of the kinds `on` to its replacement."""
    return _registering(passes, Scope.OP, (on,) if isinstance(on, Kind) else tuple(on), options)


def graph_rule(*passes: str, **options: Unpack[RuleOptions]) -> Callable[[GraphRule], GraphRule]:
    """Registers a function that looks at a whole graph and edits it through the `Editor`."""
    return _registering(passes, Scope.GRAPH, (), options)


def model_rule(*passes: str, **options: Unpack[RuleOptions]) -> Callable[[ModelRule], ModelRule]:
    """Registers a function that looks at all graphs together."""
    return _registering(passes, Scope.MODEL, (), options)


def _registering(
    passes: tuple[str, ...], scope: Scope, kinds: tuple[Kind, ...], options: RuleOptions
) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        RULES.append(Rule(function, passes, scope, kinds, **options))
        return function

    return register
