"""INT64 positions, sizes and class numbers as INT32."""

from collections.abc import Sequence

import numpy as np

from tflopt.ir import Constant, DType, Kind, Model, Op, Tensor
from tflopt.ops import kinds_where, spec_of
from tflopt.passes.legalize.forms import restated
from tflopt.passes.legalize.table import lowering
from tflopt.rewrite import Builder, Editor, Effect, declare, model_rule
from tflopt.rewrite.interface import change_input, change_output, chosen

declare("io_to_int32", "Makes INT64 inputs and outputs INT32.")

_INT32 = (DType.INT32, None)
_INDEXED = kinds_where(lambda spec: spec.copies or spec.reduces)


@model_rule("io_to_int32", effect=Effect.INTERFACE)
def narrow_interface(model: Model, edit: Editor) -> None:
    """Their values must fit, as token numbers and positions do."""
    for old in chosen(edit, "inputs"):
        if old.dtype is DType.INT64:
            new = Tensor("", DType.INT32, old.shape)
            change_input(edit, old, new, lambda b, x: b.op(Kind.CAST, x, like=(DType.INT64, None)))
    for old in chosen(edit, "outputs"):
        if old.dtype is DType.INT64:
            change_output(edit, old, lambda b, x: as_int32(x, b))


@lowering(_INDEXED)
def narrow_indices(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Sizes, axes and positions fit INT32, because no axis can be longer."""
    data = spec_of(op).data_of(op)
    wide = [t for t in op.operands if t.dtype is DType.INT64 and t not in data]
    if not wide:
        return None
    return restated(op, b, *(as_int32(t, b) if t in wide else t for t in op.inputs))


def as_int32(indices: Tensor, b: Builder) -> Tensor:
    if indices.dtype is DType.INT32:
        return indices
    if constant := indices.constant:
        return b.constant(np.asarray(constant.stored.clip(*DType.INT32.limits), np.int32))
    if (cast := indices.made_by(Kind.CAST)) and cast.input.dtype is DType.INT32:
        return cast.input
    return b.op(Kind.CAST, indices, like=_INT32)


@lowering((Kind.ARG_MAX, Kind.ARG_MIN))
def narrow_positions(op: Op, b: Builder) -> Tensor | None:
    """The CAST to INT64 goes once its readers take INT32."""
    if op.output.dtype is not DType.INT64:
        return None
    narrow = b.clone(op, *op.inputs, like=_INT32, output_type="INT32")
    return b.op(Kind.CAST, narrow, like=op.output)


@lowering(kinds_where(lambda spec: spec.copies or spec.dtype is DType.BOOL))
def narrow_values(op: Op, b: Builder) -> Sequence[Tensor] | None:
    """Values that came from INT32 are moved and compared as INT32."""
    narrow: dict[Tensor, Tensor | Constant] = {}
    for tensor in spec_of(op).data_of(op):
        cast = tensor.made_by(Kind.CAST)
        if tensor.dtype is not DType.INT64 or tensor.quant:
            return None
        if cast and cast.input.dtype is DType.INT32:
            narrow[tensor] = cast.input
        else:
            narrow[tensor] = Constant.of(tensor.require_constant().stored, DType.INT32)
    operands = (narrow.get(tensor, tensor) for tensor in op.inputs)
    if op.output.dtype is DType.BOOL:
        return b.multi_clone(op, *operands)
    results = b.multi_clone(op, *operands, likes=[_INT32] * len(op.outputs))
    return [b.op(Kind.CAST, tensor, like=op.output) for tensor in results]
