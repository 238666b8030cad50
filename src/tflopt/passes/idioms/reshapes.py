"""Reshapes that the operator next to them makes needless."""

from tflopt.ir import Format, Kind, Op, Tensor, dims
from tflopt.ops import kinds_where
from tflopt.ops.kinds import ELEMENTWISE, RESHAPES
from tflopt.ops.operands import axis_option, reduced_axes
from tflopt.passes.movement.moves import view_of
from tflopt.rewrite import Builder, Stage, declare, rule
from tflopt.rewrite.impact import PORTABLE_RANK
from tflopt.rewrite.match import only_moves
from tflopt.targets.micro import MOST_PARTS

declare("absorb_reshape", "Lets a reduction, a PACK, a layer or a broadcast do a RESHAPE's work.")

_REDUCTIONS = kinds_where(lambda spec: spec.reduces and "keep_dims" in spec.options)
_ARITHMETIC = (Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV)


def _reshaped_result_of(op: Op, *kinds: Kind) -> Op | None:
    """The producer, if it is of these kinds and this reshape is all that reads it."""
    inner = op.input.made_by(*kinds, fused=True)
    return inner if inner and op.input.sole_reader and view_of(op) else None


def _before_reshape(x: Tensor) -> Tensor | None:
    op = x.made_by(*RESHAPES)
    return op.input if op and view_of(op) else None


@rule("absorb_reshape", on=RESHAPES)
def toggle_keep_dims(op: Op, b: Builder) -> Tensor | None:
    """A reshape that only drops the reduced axes, or puts them back, is `keep_dims`."""
    function = _reshaped_result_of(op, *ELEMENTWISE)
    x = function.input if function and len(function.inputs) == 1 else op.input
    inner = x.made_by(*_REDUCTIONS)
    if not (inner and x.sole_reader and view_of(op)):
        return None
    axes, keeps = reduced_axes(inner), not inner.options["keep_dims"]
    sizes = enumerate(inner.input.shape)
    shape = tuple(1 if axis in axes else size for axis, size in sizes if keeps or axis not in axes)
    if shape != op.output.shape:
        return None
    y = b.clone(inner, *inner.inputs, keep_dims=keeps)
    return b.clone(function, y) if function else y


@rule("absorb_reshape", on=RESHAPES)
def concatenate_packed(op: Op, b: Builder) -> Tensor | None:
    """A PACK whose new axis is merged into the next one is a CONCATENATION."""
    pack = _reshaped_result_of(op, Kind.PACK)
    if not (pack and only_moves(pack)) or len(pack.inputs) > MOST_PARTS:
        return None
    part, count = pack.input.shape, len(pack.inputs)
    outside = dims.element_count(part[: axis_option(pack, pack.output.rank)])
    for axis, size in enumerate(part):
        joined = (*part[:axis], size * count, *part[axis + 1 :])
        if joined == op.output.shape and dims.element_count(part[:axis]) == outside:
            return b.concat(pack.inputs, axis)
    return None


@rule("absorb_reshape", on=Kind.FULLY_CONNECTED, fused=True)
def restore_leading_axes(op: Op, b: Builder) -> dict[Tensor, Tensor] | None:
    """A layer keeps its input's axes if its reader does not mind, so that reshapes can cross it."""
    x, y, reader = op.input, op.output, op.output.sole_reader
    if op.options["keep_num_dims"] or not 2 < x.rank <= PORTABLE_RANK or not reader:
        return None
    # onert ignores keep_num_dims.
    if b.session.output_format is Format.CIRCLE or x.shape[-1] != op.inputs[1].shape[-1]:
        return None
    kept = b.clone(op, *op.inputs, shape=(*x.shape[:-1], y.shape[-1]), keep_num_dims=True)
    if reader.kind in RESHAPES and reader.input is y and view_of(reader):
        return {reader.output: b.reshape(kept, reader.output.shape)}
    if reader.kind in _ARITHMETIC and reader.is_plain and _adds_unit_axes(y, kept, reader):
        return {reader.output: b.clone(reader, *(kept if t is y else t for t in reader.inputs))}
    return None


@rule("absorb_reshape", on=_ARITHMETIC, fused=True, stage=Stage.LAYOUT)
def broadcast_with_unit_axes(op: Op, b: Builder) -> Tensor | None:
    """Broadcasting puts back the leading axes of size 1 that a reshape has just dropped."""
    for x in op.inputs:
        if (source := _before_reshape(x)) and _adds_unit_axes(x, source, op):
            return b.clone(op, *(source if t is x else t for t in op.inputs))
    return None


def _adds_unit_axes(old: Tensor, new: Tensor, reader: Op) -> bool:
    """Whether `new` has the shape in which the broadcasting reader sees `old`."""
    missing = reader.output.rank - old.rank
    return missing > 0 and new.shape == (1,) * missing + old.shape


@rule("absorb_reshape", on=Kind.FULLY_CONNECTED, fused=True, stage=Stage.LOWER)
def flatten_in_layer(op: Op, b: Builder) -> Tensor | None:
    """A layer drops axes of size 1 by itself. The GPU flattens larger ones wrongly."""
    x = _before_reshape(op.input)
    if not x or op.input.rank != 2 or not 2 < x.rank <= PORTABLE_RANK:
        return None
    batch, depth = op.input.shape
    if x.shape != (batch, *(1,) * (x.rank - 2), depth) or depth != op.inputs[1].shape[-1]:
        return None
    return b.clone(op, x, *op.inputs[1:], shape=op.output.shape, keep_num_dims=False)
