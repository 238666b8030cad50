"""Slices, joins and gathers that a plainer operator can do."""

from math import prod

import numpy as np

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops.kinds import RESHAPES, SLICES
from tflopt.ops.operands import axis_option
from tflopt.passes.slicing.pieces import everything, pieces_of, with_range
from tflopt.rewrite import Builder, Stage, declare, rule
from tflopt.rewrite.impact import PORTABLE_RANK
from tflopt.rewrite.match import only_moves

declare("fuse_slices_to_split", "Turns slices that cut a tensor into equal parts into one SPLIT.")
declare("substitute_concat_to_pad", "Turns a CONCATENATION with constant zeros into PAD.")
declare("simplify_gather_nd", "Turns a GATHER_ND into RESHAPE or GATHER where one does the same.")

_XNNPACK_SPLIT_PARTS = 4


def _is_plain_data(x: Tensor) -> bool:
    return x.rank <= PORTABLE_RANK and (x.dtype is DType.FLOAT32 or x.quant is not None)


@rule("fuse_slices_to_split", on=SLICES, stage=Stage.LOWER, targets=("portable",))
def split_once(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """As for the gates of a recurrent cell, or the halves of a rotary embedding."""
    x, shape = op.input, op.output.shape
    if len(shape) != x.rank or not _is_plain_data(x) or x.is_constant:
        return None
    cut = [axis for axis in range(x.rank) if shape[axis] != x.shape[axis]]
    if len(cut) != 1 or not shape[axis := cut[0]]:
        return None
    size, whole = dims.fixed(shape[axis]), everything(x)
    count, rest = divmod(dims.fixed(x.shape[axis]), size)
    if rest or count > _XNNPACK_SPLIT_PARTS:
        return None
    wanted = [with_range(whole, axis, range(at * size, (at + 1) * size)) for at in range(count)]
    if pieces_of(op)[op.output].ranges != wanted[0]:
        return None
    slices = [r for r in x.readers if r.kind in SLICES and r.is_plain and r.output.shape == shape]
    taken = {tuple(pieces_of(r)[r.output].ranges): r for r in slices if r.input is x}
    parts = [taken[key] for key in map(tuple, wanted) if key in taken]
    if len(parts) < count:
        return None
    b.position = min(part.position for part in parts)
    results = b.multi_op(Kind.SPLIT, axis, x, num_splits=count)
    return {part.output: result for part, result in zip(parts, results, strict=True)}


@rule("substitute_concat_to_pad", on=Kind.CONCATENATION)
def pad_by_zeros(op: Op, b: Builder) -> Tensor | None:
    """The zeros leave the file, and a convolution may take over the padding."""
    data = [at for at, part in enumerate(op.inputs) if not part.is_constant]
    # The GPU pads nothing below rank 3, and no batch.
    if len(data) != 1 or op.output.rank < 3 or not (_is_plain_data(op.output) and only_moves(op)):
        return None
    axis, sides = axis_option(op, op.output.rank), (op.inputs[: data[0]], op.inputs[data[0] + 1 :])
    if axis == 0 or any(part.scalar != 0 for side in sides for part in side):
        return None
    before, after = (sum(dims.fixed(part.shape[axis]) for part in side) for side in sides)
    amounts = [(before, after) if a == axis else (0, 0) for a in range(op.output.rank)]
    return b.pad(op.inputs[data[0]], amounts)


@rule("simplify_gather_nd", on=Kind.GATHER_ND)
def gather_everything(op: Op, b: Builder) -> Tensor | None:
    """Constant coordinates that list every position in order move nothing."""
    x, indices = op.input, op.inputs[1].constant
    if not (indices and indices.stored.size and x.is_static and only_moves(op)):
        return None
    sizes = x.static_shape[: indices.shape[-1]]
    tuples = indices.stored.reshape(-1, len(sizes))
    if len(tuples) != prod(sizes) or x.is_constant:
        return None
    is_in_order = np.array_equal(tuples.T, np.indices(sizes).reshape(len(sizes), -1))
    return b.reshape(x, op.output.shape) if is_in_order else None


@rule("simplify_gather_nd", on=Kind.GATHER_ND)
def gather_rows(op: Op, b: Builder) -> Tensor | None:
    """Row numbers need no axis of size 1 for their one coordinate."""
    table, coordinates = op.inputs
    reshape = coordinates.made_by(*RESHAPES)
    if not (reshape and _is_plain_data(table) and only_moves(op)):
        return None
    is_column = coordinates.shape == (*reshape.input.shape, 1)
    return b.op(Kind.GATHER, table, reshape.input) if is_column else None
