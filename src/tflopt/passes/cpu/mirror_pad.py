"""MIRROR_PAD, whose built-in kernel works out a position for every element."""

from collections.abc import Iterator

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops.operands import pairs
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.rewrite import Builder, Effect, declare
from tflopt.rewrite.match import only_moves
from tflopt.targets.cpu_support import MOST_CONCATENATED

declare("substitute_mirror_pad_to_slices", "Builds a MIRROR_PAD from SLICEs and CONCATENATIONs.")


@cpu_rule("substitute_mirror_pad_to_slices", on=Kind.MIRROR_PAD, level=2, effect=Effect.EXACT)
def mirror_by_slices(op: Op, b: Builder) -> Iterator[Tensor]:
    """Each mirrored row is a slice of its own, joined to the tensor one axis at a time."""
    if not only_moves(op):
        return
    x, skip = op.input, int(op.options["mode"] == "REFLECT")
    for axis, amounts in reversed(list(enumerate(pairs(op, 1)))):
        before, after = map(dims.fixed, amounts)
        if before or after:
            size = dims.fixed(x.shape[axis])
            if max(before, after) > size - skip:
                return
            head = [_row(b, x, axis, skip + at) for at in reversed(range(before))]
            tail = [_row(b, x, axis, size - 1 - skip - at) for at in range(after)]
            if before + after >= MOST_CONCATENATED:
                head, tail = _joined(b, head, axis), _joined(b, tail, axis)
            x = b.concat([*head, x, *tail], axis)
    yield x


def _row(b: Builder, x: Tensor, axis: int, position: int) -> Tensor:
    return b.slice_axis(x, axis, range(position, position + 1))


def _joined(b: Builder, parts: list[Tensor], axis: int) -> list[Tensor]:
    """At most one tensor, made by concatenations that XNNPACK takes."""
    while len(parts) > 1:
        starts = range(0, len(parts), MOST_CONCATENATED)
        parts = [b.concat(parts[at : at + MOST_CONCATENATED], axis) for at in starts]
    return parts
