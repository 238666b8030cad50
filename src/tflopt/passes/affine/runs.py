"""Runs of scales and shifts, with the operators that they can cross in between."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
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


@dataclass(frozen=True)
class Path:
    """Operators in a row. Nothing else reads the tensors between them."""

    start: Tensor
    ops: tuple[Op, ...]

    @classmethod
    def after(cls, start: Tensor) -> Path:
        """The scales, shifts and crossable operators that alone depend on a tensor."""
        ops: list[Op] = []
        x = start
        while len(ops) < LONGEST_PATH and (op := x.sole_reader):
            is_affine = affine_operand(op) is x
            if not (is_affine or crossing.is_crossable(op, x) or crossing.is_sum(op, x)):
                break
            ops.append(op)
            x = op.output
            if is_affine and op.activation != "NONE":
                break
        return cls(start, tuple(ops))

    @classmethod
    def ending_in(cls, last: Op) -> list[Path]:
        """The runs of scales and shifts that end in an operator, longest first."""
        paths: list[Path] = []
        op: Op | None = last
        while op and len(paths) < LONGEST_PATH and (x := affine_operand(op)):
            paths.insert(0, cls(x, (op, *paths[0].ops) if paths else (op,)))
            op = x.producer if x.sole_reader else None
            op = op if op and op.activation == "NONE" else None
        return paths

    @property
    def end(self) -> Tensor:
        return self.ops[-1].output if self.ops else self.start

    @property
    def activation(self) -> str:
        """That of the scale or shift in which it ends."""
        return self.ops[-1].activation if self.ops and affine_operand(self.ops[-1]) else "NONE"

    @property
    def rearranging(self) -> Path:
        """Its beginning, as far as that only scales, shifts, reshapes and transposes."""
        ops = takewhile(lambda op: affine_operand(op) or crossing.rearranges(op), self.ops)
        return Path(self.start, tuple(ops))

    @property
    def beginnings(self) -> list[Path]:
        """Those that end in a scale or shift, longest first."""
        ends = [end for end, op in enumerate(self.ops, 1) if affine_operand(op)]
        return [Path(self.start, self.ops[:end]) for end in reversed(ends)]

    @property
    def affine(self) -> Affine:
        """All of its scaling and shifting, moved to its start."""
        return self.maps_to_end()[self.start]

    def links(self) -> Iterator[tuple[Tensor, Op]]:
        """Each operator, after its operand on the path."""
        return zip((self.start, *(op.output for op in self.ops)), self.ops, strict=False)

    def maps_to_end(self, last: Affine | None = None) -> dict[Tensor, Affine]:
        """For each tensor, the scaling and shifting that comes after it, up to and with `last`."""
        affine = last or Affine.of(self.end.rank)
        maps, shifts = {self.end: affine}, []
        for x, op in reversed(list(self.links())):
            if affine_operand(op):
                own = step_of(op).affine
                if own.shifts:
                    shifts.append(np.abs(own.shift).max())
                affine = crossing.reshaped(own.then(affine), op.output.shape, x.shape)
            elif crossing.is_sum(op, x):
                if affine.scales:
                    raise Refusal("a scale cannot cross a sum")
                affine = crossing.reshaped(affine, op.output.shape, x.shape)
            else:
                affine = crossing.moved_across(op, affine, forward=False)
            maps[x] = affine
        if len(shifts) > 1 and max(shifts) > LARGEST_SHIFT:
            raise Refusal("a shift is large enough to round on purpose")
        return maps

    def without_scales(self, x: Tensor, b: Builder) -> Tensor:
        """The path on another input. Of a scale or shift, only the axes that it adds remain."""
        for old, op in self.links():
            if affine_operand(op):
                x = b.reshape(x, op.output.shape)
            else:
                x = crossing.replayed(op, old, x, b)
        return x


def first_accepted(build: Callable[[Choice], Result], choices: Sequence[Choice]) -> Result | None:
    """What `build` makes of the first choice that it does not refuse, or the last refusal."""
    for choice in choices[:-1]:
        try:
            return build(choice)
        except Refusal:
            continue
    return build(choices[-1]) if choices else None
