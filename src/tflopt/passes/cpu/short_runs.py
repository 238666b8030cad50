"""Operators whose innermost loop covers only a few elements, and so mostly starts and stops."""

from collections.abc import Iterator
from math import prod

import numpy as np

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops.operands import axis_option, reduced_axes
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.rewrite import Builder, Effect, declare
from tflopt.rewrite.match import only_moves

declare("widen_broadcast", "Repeats a small operand, so that a kernel works on long rows.")
declare("split_reduction", "Reduces the outer axes first where the innermost ones are short.")
declare(
    "interleave_by_transpose",
    "Interleaves tensors with a TRANSPOSE, which copies in tiles.",
    inverse=("sink_reshape", "remove_unnecessary_reshape"),
)

_LONG_RUN = 64
_LARGEST_REPEAT = 8192
_BROADCASTING = (
    Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV, Kind.MAXIMUM, Kind.MINIMUM, Kind.PRELU,
    Kind.SQUARED_DIFFERENCE,
)  # fmt: skip


@cpu_rule("widen_broadcast", on=_BROADCASTING, effect=Effect.EXACT)
def repeat_small_operand(op: Op, b: Builder) -> Iterator[Tensor]:
    """An operand with a value for each of a few channels gets one for a whole row."""
    shape = op.output.shape
    for index, small in enumerate(op.inputs):
        if op.inputs[1 - index].shape != shape or small.elements in (1, op.output.elements):
            continue
        for axis in reversed(range(len(shape))):
            row = tuple(map(dims.fixed, shape[axis:]))
            if prod(row) > _LARGEST_REPEAT:
                break
            if wide := _repeated(b, small, row):
                yield b.clone(op, *(wide if i == index else t for i, t in enumerate(op.inputs)))
            if prod(row) >= _LONG_RUN:
                break


def _repeated(b: Builder, small: Tensor, row: tuple[int, ...]) -> Tensor | None:
    if small.shape[-len(row) :] == row:
        return None
    if constant := small.constant:
        constant = constant.with_rank(max(small.rank, len(row)))
        for axis in range(-len(row), 0):
            if constant.shape[axis] != row[axis]:
                if constant.stored.size * row[axis] > _LARGEST_REPEAT:
                    return None
                constant = constant.take([0] * row[axis], axis)
        return b.constant(constant)
    return b.mul(small, np.ones(row)) if small.dtype is DType.FLOAT32 else None


@cpu_rule("split_reduction", on=(Kind.MEAN, Kind.SUM, Kind.REDUCE_MAX, Kind.REDUCE_MIN))
def reduce_outer_axes_first(op: Op, b: Builder) -> Iterator[Tensor]:
    """The first reduction adds whole rows, and leaves little for the second."""
    axes = reduced_axes(op)
    for count in range(1, len(axes)) if op.output.dtype is DType.FLOAT32 else ():
        rest = axes if not op.options["keep_dims"] else axes[count:]
        yield b.clone(op, b.reduce(op.kind, op.input, axes[:count]), list(rest))


@cpu_rule("interleave_by_transpose", on=Kind.CONCATENATION, effect=Effect.EXACT)
def concatenate_then_transpose(op: Op, b: Builder) -> Iterator[Tensor]:
    """Parts of one shape are joined end to end, and then transposed into place."""
    shape, axis = op.input.shape, axis_option(op, op.output.rank)
    if only_moves(op) and op.activation == "NONE" and all(t.shape == shape for t in op.inputs):
        rows, run = dims.element_count(shape[:axis]), dims.element_count(shape[axis:])
        stack = b.concat([b.reshape(part, (1, rows, run)) for part in op.inputs], 0)
        yield b.reshape(b.transpose(stack, (1, 0, 2)), op.output.shape)
