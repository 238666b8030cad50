"""Concatenations and packs that are nested, too wide, or undo a split."""

from collections.abc import Sequence
from itertools import pairwise

from tflopt.ir import Kind, Op, Tensor
from tflopt.ops.kinds import SLICES, SPLITS
from tflopt.ops.operands import axis_option, split_axis
from tflopt.passes.slicing.pieces import Piece, pieces_of, spans, with_range
from tflopt.rewrite import Builder, declare, rule
from tflopt.rewrite.match import only_moves
from tflopt.targets.cpu_support import MOST_CONCATENATED
from tflopt.targets.micro import MOST_PARTS

declare(
    "simplify_concatenation",
    "Merges nested CONCATENATIONs, and cancels joining against slicing, splitting and unpacking.",
)
declare("split_wide_concat", "Nests a CONCATENATION of more than 10 inputs.", named_only=True)


def concat_narrowly(
    b: Builder, parts: Sequence[Tensor], axis: int, like: Tensor, limit: int = MOST_PARTS
) -> Tensor:
    """Joins any number of parts with few operators, each of at most `limit` inputs."""
    waiting, joined = list(parts), list[Tensor]()
    while (excess := len(joined) + len(waiting) - limit) > 0:
        count = min(limit, excess + 1)
        if len(waiting) < count:
            waiting, joined = joined + waiting, []
        joined.append(b.op(Kind.CONCATENATION, *waiting[:count], axis=axis, like=like))
        del waiting[:count]
    return b.op(Kind.CONCATENATION, *joined, *waiting, axis=axis, like=like)


@rule("split_wide_concat", on=Kind.CONCATENATION)
def nest_wide_concatenation(op: Op, b: Builder) -> Tensor | None:
    """Micro joins at most 10 tensors at once."""
    if len(op.inputs) <= MOST_PARTS:
        return None
    return concat_narrowly(b, op.inputs, _axis(op), op.output)


def _axis(op: Op) -> int:
    """The axis of a CONCATENATION, PACK or UNPACK, in the tensor that holds all parts."""
    return axis_option(op, max(op.input.rank, op.output.rank))


def _joined(op: Op, parts: Sequence[Tensor], b: Builder) -> Tensor:
    return parts[0] if len(parts) == 1 else b.clone(op, *parts, shape=op.output.shape)


@rule("simplify_concatenation", on=Kind.CONCATENATION)
def flatten_concatenation(op: Op, b: Builder) -> Tensor | None:
    """Inner concatenations and empty parts go, while the runtimes that took it still do."""
    count = len(op.inputs)
    limit = MOST_CONCATENATED if count <= MOST_CONCATENATED else MOST_PARTS
    parts: list[Tensor] = []
    for part in op.inputs:
        inner = part.made_by(Kind.CONCATENATION)
        is_nested = inner and part.sole_reader and _axis(inner) == _axis(op) and only_moves(inner)
        if inner and is_nested and count + len(inner.inputs) - 1 <= limit:
            count += len(inner.inputs) - 1
            parts += inner.inputs
        elif part.shape[_axis(op)] != 0:
            parts.append(part)
    return _joined(op, parts, b) if parts and tuple(parts) != op.inputs and only_moves(op) else None


@rule("simplify_concatenation", on=Kind.CONCATENATION)
def join_adjacent_pieces(op: Op, b: Builder) -> Tensor | None:
    """Pieces that lie side by side in their source are one piece, or the source itself."""
    makers = [part.made_by(*SLICES, *SPLITS) for part in op.inputs]
    if not any(first and second for first, second in pairwise(makers)) or not only_moves(op):
        return None
    pieces: dict[Tensor, Piece] = {}
    for maker in dict.fromkeys(makers):
        pieces |= pieces_of(maker) if maker else {}
    runs: list[tuple[list[Tensor], Piece | None]] = []
    for part in op.inputs:
        piece = pieces.get(part)
        if piece and piece.shape != part.shape:  # The slice drops or adds an axis.
            piece = None
        if runs and (longer := _continued(runs[-1][1], piece, _axis(op))):
            run, _ = runs.pop()
            run.append(part)
            runs.append((run, longer))
        else:
            runs.append(([part], piece))
    parts: list[Tensor] = []
    for run, piece in runs:
        pays = len(runs) == 1 or all(part.sole_reader and part.made_by(*SLICES) for part in run)
        parts += [b.slice(*piece)] if piece and len(run) > 1 and pays else run
    return _joined(op, parts, b) if len(parts) < len(op.inputs) else None


def _continued(first: Piece | None, second: Piece | None, axis: int) -> Piece | None:
    if not (first and second and first.source is second.source):
        return None
    head, tail = first.ranges[axis], second.ranges[axis]
    if not (head and tail) or with_range(second.ranges, axis, head) != first.ranges:
        return None
    whole = range(head[0], tail[-1] + 1)
    if whole[: len(head)] != head or whole[len(head) :] != tail:
        return None
    return Piece(first.source, with_range(first.ranges, axis, whole))


@rule("simplify_concatenation", on=SLICES)
def slice_the_parts(op: Op, b: Builder) -> Tensor | None:
    """A slice of a CONCATENATION or a PACK reads only the parts that it keeps."""
    join = op.input.made_by(Kind.CONCATENATION, Kind.PACK)
    if not join or not only_moves(join):
        return None
    axis, ranges = _axis(join), pieces_of(op)[op.output].ranges
    wanted = ranges[axis]
    if not wanted or (len(wanted) > 1 and wanted.step != 1):
        return None
    if join.kind is Kind.PACK:
        if len(wanted) > 1:
            return None
        del ranges[axis]
        return _reshaped(b.slice(join.inputs[wanted[0]], ranges), op, b)
    kept = []
    for part, span in zip(join.inputs, spans(join.inputs, axis), strict=True):
        first, last = max(wanted[0], span.start), min(wanted[-1], span.stop - 1)
        if own := range(first - span.start, last + 1 - span.start):
            kept.append(b.slice(part, with_range(ranges, axis, own)))
    if len(kept) > 1 and (len(b.staged) > 1 or not op.input.sole_reader):
        return None
    return _reshaped(b.concat(kept, axis), op, b)


def _reshaped(x: Tensor, op: Op, b: Builder) -> Tensor | None:
    """In the shape of the result, unless that takes more operators than go."""
    result = b.reshape(x, op.output.shape)
    return result if len(b.staged) <= (2 if op.input.sole_reader else 1) else None


@rule("simplify_concatenation", on=(*SPLITS, Kind.UNPACK))
def undo_join(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Taking apart what was just joined, at the same places, gives the parts."""
    whole = op.inputs[1 if op.kind is Kind.SPLIT else 0]
    join = whole.made_by(Kind.PACK if op.kind is Kind.UNPACK else Kind.CONCATENATION)
    if not (join and only_moves(join) and only_moves(op)):
        return None
    axis = _axis(op) if op.kind is Kind.UNPACK else split_axis(op)
    is_inverse = [t.shape for t in join.inputs] == [t.shape for t in op.outputs]
    return join.inputs if is_inverse and axis == _axis(join) else None


@rule("simplify_concatenation", on=Kind.PACK)
def undo_unpack(op: Op, b: Builder) -> Tensor | None:
    """Packing all that was just unpacked moves one axis, or none."""
    unpack = op.input.made_by(Kind.UNPACK)
    if not (unpack and unpack.outputs == op.inputs and only_moves(unpack) and only_moves(op)):
        return None
    perm = [axis for axis in range(op.output.rank) if axis != _axis(unpack)]
    perm.insert(_axis(op), _axis(unpack))
    return b.transpose(unpack.input, perm)
