"""Runs of scales and shifts, with the operators that they can cross in between."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from tflopt.ir import Op, Tensor
from tflopt.passes.affine import crossing
from tflopt.passes.affine.maps import LONGEST_PATH, Affine, affine_operand, step_of
from tflopt.rewrite import Builder, Refusal

Choice = TypeVar("Choice")
Result = TypeVar("Result")

LARGEST_SHIFT = 512
"""Where shifts cancel, a larger one would take the digits of values near 1 with it."""


def path_after(x: Tensor) -> list[Op]:
    """The scales, shifts and crossable operators that alone depend on `x`, in order."""
    path: list[Op] = []
    while len(path) < LONGEST_PATH and (op := x.sole_reader):
        is_affine = affine_operand(op) is x
        if not (is_affine or crossing.is_crossable(op, x)):
            break
        path.append(op)
        x = op.output
        if is_affine and op.activation != "NONE":
            break
    return path


def run_ending_in(last: Op) -> list[Op]:
    """`last`, and the scales and shifts right before it that nothing else reads."""
    run = [last]
    while len(run) < LONGEST_PATH and (x := affine_operand(run[0])) and x.sole_reader:
        op = x.producer
        if not (op and affine_operand(op) and op.activation == "NONE"):
            break
        run.insert(0, op)
    return run


def beginnings(path: Sequence[Op]) -> list[Sequence[Op]]:
    """The parts of a path from its start to a scale or shift, longest first."""
    return [path[:end] for end in range(len(path), 0, -1) if affine_operand(path[end - 1])]


def maps_to_end(path: Sequence[Op]) -> list[tuple[Tensor, Affine]]:
    """Each tensor that a path reads, with all the scaling and shifting that comes after it."""
    affine, maps, shifts = Affine.of(path[-1].output.rank), [], []
    for op in reversed(path):
        x = op.input
        if affine_operand(op):
            x, own = step_of(op)
            if own.shifts:
                shifts.append(np.abs(own.shift).max())
            affine = crossing.reshaped(own.then(affine), op.output.shape, x.shape)
        else:
            affine = crossing.moved_across(op, affine, forward=False)
        maps.append((x, affine))
    if len(shifts) > 1 and max(shifts) > LARGEST_SHIFT:
        raise Refusal("a shift is large enough to round on purpose")
    return maps[::-1]


def without_scales(path: Iterable[Op], x: Tensor, b: Builder) -> Tensor:
    """The path on another input, but for its scales and shifts."""
    for op in path:
        x = crossing.replayed(op, x, b)
    return x


def first_accepted(build: Callable[[Choice], Result], choices: Sequence[Choice]) -> Result | None:
    """What `build` makes of the first choice that it does not refuse, or the last refusal."""
    for choice in choices[:-1]:
        try:
            return build(choice)
        except Refusal:
            continue
    return build(choices[-1]) if choices else None
