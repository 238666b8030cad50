"""What is known about a WHILE, and how to make a new one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tflopt.ir import DType, Graph, Kind, Op, Shape, Symbol, Tensor, dims
from tflopt.ops.operands import known_values
from tflopt.passes.recurrent.replay import Replay, as_graph, renewed
from tflopt.rewrite import Refusal
from tflopt.rewrite.match import operand_orders
from tflopt.rewrite.shorthands import Shorthands

Step = Callable[[Replay, list[Tensor]], Sequence[Tensor]]
"""Stages a loop's body or its condition, from the state."""

# Each comparison as `sign * (left - right) < margin`.
_COMPARISONS = {
    Kind.LESS: (1, 0),
    Kind.LESS_EQUAL: (1, 1),
    Kind.GREATER: (-1, 0),
    Kind.GREATER_EQUAL: (-1, 1),
}


class Counter(NamedTuple):
    start: int
    step: int


class Loop:
    """Its state is known by position: among the operands, the results and both graphs' inputs."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.cond: Graph = op.options["cond_subgraph_index"]
        self.body: Graph = op.options["body_subgraph_index"]
        sides = (op.outputs, self.cond.inputs, self.body.inputs, self.body.outputs)
        if any(len(side) != len(op.inputs) for side in sides) or len(self.cond.outputs) != 1:
            raise Refusal("the loop's graphs do not fit its operands")
        ends = list(enumerate(zip(self.body.inputs, self.body.outputs, strict=True)))
        self.unchanged = {i: op.inputs[i] for i, (before, after) in ends if before is after}
        found = ((i, _counter(op.inputs[i], before, after)) for i, (before, after) in ends)
        self.counters = {i: counter for i, counter in found if counter}
        self.indices = [i for i, counter in self.counters.items() if counter == (0, 1)]
        """The counters that hold the number of the step."""
        self.time = dims.unknown(0)
        """The number of the step, in what `probe` gives."""

    @cached_property
    def count(self) -> int | None:
        """How many steps it takes, if that is fixed."""
        if not self.counters:
            return None
        state = [
            Tensor("", t.dtype, renewed(t.shape), t.quant, ranked=t.ranked)
            for t in self.cond.inputs
        ]
        (goes_on,) = Replay(Shorthands()).run(self.cond, self._with_sizes(state))
        return self._steps_while(goes_on)

    @cached_property
    def probe(self) -> Replay:
        """The body at any step, with the index arithmetic followed in terms of `time`."""
        return _settled(self.op.inputs, lambda r, s: r.run(self.body, self._with_sizes(s)))[0]

    def _with_sizes(self, state: list[Tensor]) -> list[Tensor]:
        for i, argument in self.unchanged.items():
            if argument.dtype.is_integer and not argument.quant and argument.elements == 1:
                state[i].sizes = known_values(argument)
        for i, (start, step) in self.counters.items():
            state[i].sizes = np.full(
                self.op.inputs[i].static_shape, self.time * step + start, object
            )
        return state

    def _steps_while(self, goes_on: Tensor) -> int | None:
        if both := goes_on.made_by(Kind.LOGICAL_AND):
            first, second = map(self._steps_while, both.inputs)
            return None if first is None or second is None else min(first, second)
        if not (test := goes_on.made_by(*_COMPARISONS)):
            return None
        left, right = map(known_values, test.inputs)
        if left is None or right is None or goes_on.elements != 1 or not _is_index(test.input):
            return None
        sign, margin = _COMPARISONS[test.kind]
        excess = sign * (left.item() - right.item()) - margin
        start = dims.hint(excess)
        slope = (excess - start) // self.time
        if isinstance(slope, Symbol) or slope <= 0 or self.time * slope + start != excess:
            return None
        return max(-(start // slope), 0)

    def restaged(
        self, b: Shorthands, arguments: Sequence[Tensor], condition: Step, step: Step
    ) -> list[Tensor]:
        """The results of a new WHILE. State that it does not change is given back as it came."""
        replay, state, following = _settled(arguments, step)
        # The kernel copies results over the state one by one, so none may be another's source.
        given, outputs = set(state), list[Tensor]()
        for before, after in zip(state, following, strict=True):
            outputs.append(
                replay.b.copy(after) if after in given and after is not before else after
            )
            given.add(after)
        body = as_graph(self.body.name, replay.b, state, outputs)
        replay, tested = Replay(Shorthands()), _state_like(state, [t.shape for t in state])
        cond = as_graph(self.cond.name, replay.b, tested, condition(replay, tested))
        results = b.multi_op(
            Kind.WHILE,
            *arguments,
            likes=arguments,
            shapes=[_shared_sizes(t.shape, a.shape) for t, a in zip(state, arguments, strict=True)],
            cond_subgraph_index=cond,
            body_subgraph_index=body,
        )
        return [
            a if s is o else r
            for a, s, o, r in zip(arguments, state, outputs, results, strict=True)
        ]


def _is_index(tensor: Tensor) -> bool:
    return tensor.dtype in (DType.INT32, DType.INT64) and not tensor.quant


def _counter(initial: Tensor, before: Tensor, after: Tensor) -> Counter | None:
    update = after.made_by(Kind.ADD, Kind.SUB)
    if not (update and _is_index(initial) and initial.elements == 1 and initial.constant):
        return None
    for x, other in operand_orders(update):
        if x is before and other.elements == 1 and other.rank <= initial.rank and other.constant:
            step = other.constant.stored.item()
            return Counter(
                initial.constant.stored.item(), step if update.kind is Kind.ADD else -step
            )
    return None


def _settled(arguments: Sequence[Tensor], step: Step) -> tuple[Replay, list[Tensor], list[Tensor]]:
    """Stages the body on the most exact shapes that it gives back, starting from the arguments'."""
    if not all(tensor.ranked for tensor in arguments):
        raise Refusal("the rank of some state is unknown")
    shapes = [tensor.shape for tensor in arguments]
    while True:
        replay, state = Replay(Shorthands()), _state_like(arguments, shapes)
        following = list(step(replay, state))
        wider = []
        for argument, shape, after in zip(arguments, shapes, following, strict=True):
            if after.rank != argument.rank:
                raise Refusal("the rank of some state changes")
            sizes = zip(argument.shape, shape, _shared_sizes(shape, after.shape), strict=True)
            wider.append(tuple(new if size == first else size for first, size, new in sizes))
        if wider == shapes:
            return replay, state, following
        shapes = wider


def _shared_sizes(shape: Shape, other: Shape) -> Shape:
    pairs = zip(shape, other, strict=True)
    return tuple(a if a == b else dims.unknown(dims.hint(a)) for a, b in pairs)


def _state_like(tensors: Sequence[Tensor], shapes: Sequence[Shape]) -> list[Tensor]:
    return [Tensor(f"state_{i}", t.dtype, shapes[i], t.quant) for i, t in enumerate(tensors)]
