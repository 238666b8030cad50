"""The table of lowerings, and the search through it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from tflopt.ir import Kind, Op, Tensor
from tflopt.rewrite import Builder, Effect, Refusal
from tflopt.targets.target import Judge, is_adapter

Lower = Callable[[Op, Builder], Tensor | Sequence[Tensor] | None]
AnyLower = TypeVar("AnyLower", bound=Lower)


class Lowering(NamedTuple):
    function: Lower
    effect: Effect
    fused: bool
    last_resort: bool


LOWERINGS: dict[Kind, list[Lowering]] = defaultdict(list)


def lowering(
    on: Kind | Iterable[Kind],
    effect: Effect = Effect.EXACT,
    fused: bool = False,
    last_resort: bool = False,
) -> Callable[[AnyLower], AnyLower]:
    """Registers another way to compute an operator. It need not know who refuses what."""

    def register(function: AnyLower) -> AnyLower:
        for kind in [on] if isinstance(on, Kind) else on:
            LOWERINGS[kind].append(Lowering(function, effect, fused, last_resort))
            LOWERINGS[kind].sort(key=lambda entry: (entry.last_resort, entry.effect))
        return function

    return register


class Search(NamedTuple):
    """Lowers an operator, then whatever of its replacement is refused, and so on."""

    root: Op
    b: Builder
    judge: Judge
    effect: Effect

    def lowered(self, op: Op, under_way: tuple[Lowering, ...] = ()) -> list[Tensor]:
        """By the first lowering that ends in operators that the judge takes."""
        staged, start = self.b.staged, len(self.b.staged)
        for entry in LOWERINGS[op.kind]:
            is_offered = entry.fused or op.activation == "NONE"
            if entry in under_way or entry.effect > self.effect or not is_offered:
                continue
            try:
                if results := entry.function(op, self.b):
                    results = [results] if isinstance(results, Tensor) else results
                    return self._legal(op, results, start, (*under_way, entry))
            except Refusal:
                pass
            del staged[start:]
        raise Refusal(f"nothing can stand in for {op.type_name}: {self.judge(op)}")

    def _legal(
        self, old: Op, results: Sequence[Tensor], start: int, under_way: tuple[Lowering, ...]
    ) -> list[Tensor]:
        staged = self.b.staged
        pending, staged[start:] = staged[start:], []
        replaced: dict[Tensor, Tensor] = {}
        for op in pending:
            op.inputs = tuple(replaced.get(tensor, tensor) for tensor in op.inputs)
            if not (reason := self.judge(op)) or is_adapter(op, [self.root]):
                staged.append(op)
            elif reason == self.judge(old) and _is_alike(op, old):
                raise Refusal("the lowering does not remove the obstacle")
            else:
                replaced.update(zip(op.outputs, self.lowered(op, under_way), strict=True))
        return [replaced.get(tensor, tensor) for tensor in results]


def _is_alike(first: Op, second: Op) -> bool:
    return first.kind is second.kind and first.input.dtype is second.input.dtype
