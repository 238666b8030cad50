"""Rules that propose replacements, of which the cost model takes the best or none."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.rewrite import Builder, Effect, Refusal, Stage, rule
from tflopt.rewrite.impact import Impact
from tflopt.targets.cpu import Cpu
from tflopt.targets.cpu_cost import is_worthwhile, total_cost

Pairs = Mapping[Tensor, Tensor]
Proposer = Callable[[Op, Builder], Iterator[Tensor | Pairs]]


def cpu_rule(
    name: str, on: Kind | Iterable[Kind], level: int = 3, effect: Effect = Effect.ROUNDING
) -> Callable[[Proposer], Proposer]:
    """Registers a generator of replacements. It gets operators with fused activations too."""

    def register(propose: Proposer) -> Proposer:
        @wraps(propose)
        def choose(op: Op, b: Builder) -> Pairs | None:
            if op.output.dtype is DType.INT16:
                return None  # It is judged once its region runs in float.
            if not is_affordable(op, b):
                return None
            proposals = [{op.output: p} if isinstance(p, Tensor) else p for p in propose(op, b)]
            return fastest(proposals, b) if proposals else None

        options = {"level": level, "effect": effect, "stage": Stage.LOWER, "targets": ("cpu",)}
        rule(name, on=on, fused=True, **options)(choose)  # type: ignore[arg-type]
        return propose

    return register


def fastest(proposals: Iterable[Pairs], b: Builder) -> Pairs:
    """The one that saves the most; refuses unless that is a clear gain."""

    def impact_of(pairs: Pairs) -> Impact:
        graph = next(iter(pairs)).graph
        assert graph
        return Impact(graph, pairs, b.staged)

    def loss(pairs: Pairs) -> float:
        impact = impact_of(pairs)
        return total_cost(impact.added) - total_cost(list(impact.removed))

    best = min(proposals, key=loss)
    impact = impact_of(best)
    if not is_worthwhile(impact.added, list(impact.removed)):
        raise Refusal("the cost model sees no clear gain at these sizes")
    return best


def is_affordable(op: Op, b: Builder) -> bool:
    """Below -O3 only what falls back is replaced, and only in a file with room for that."""
    if b.named or b.session.settings.level >= 3:
        return True
    target = b.session.target
    return isinstance(target, Cpu) and bool(target.refusal(op)) and target.has_room_for_stand_ins
