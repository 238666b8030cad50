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
    """The mirrored rows are sliced off and joined to the tensor, one axis at a time."""
    if not only_moves(op):
        return
    x, skip = op.input, int(op.options["mode"] == "REFLECT")
    for axis, amounts in reversed(list(enumerate(pairs(op, 1)))):
        before, after = map(dims.fixed, amounts)
        if before or after:
            size = dims.fixed(x.shape[axis])
            if max(before, after) > size - skip:
                return
            head = _mirrored(b, x, axis, range(skip, skip + before))
            tail = _mirrored(b, x, axis, range(size - skip - after, size - skip))
            x = b.concat([*head, x, *tail], axis)
    yield x


def _mirrored(b: Builder, x: Tensor, axis: int, rows: range) -> list[Tensor]:
    """These rows from last to first, in at most two parts, so that XNNPACK joins both sides."""
    if len(rows) > MOST_CONCATENATED:
        return [b.op(Kind.REVERSE_V2, b.slice_axis(x, axis, rows), [axis])]
    parts = [b.slice_axis(x, axis, range(row, row + 1)) for row in reversed(rows)]
    return parts if len(parts) <= 2 else [b.concat(parts, axis)]
