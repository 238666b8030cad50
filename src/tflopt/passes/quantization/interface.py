"""The types of a quantized model's inputs and outputs."""

from collections.abc import Callable

from tflopt.ir import DType, Kind, Model, Quant, Tensor
from tflopt.passes.quantization.requantize import ACTIVATION_TYPES
from tflopt.rewrite import Builder, Editor, Effect, Refusal, declare, model_rule
from tflopt.rewrite.interface import change_input, change_output, chosen
from tflopt.rewrite.match import same_type

declare("strip_io_quantization", "Drops the conversions after inputs and before outputs.")
declare("io_to_int8", "Makes the inputs and outputs of an 8-bit model INT8.")
declare("io_to_uint8", "Makes the inputs and outputs of an 8-bit model UINT8.")

Type = tuple[DType, Quant]
Choice = Callable[[Tensor], Type]
"""From the quantized tensor that the graph works with, to the type that the caller is to use."""


@model_rule("strip_io_quantization", effect=Effect.INTERFACE)
def strip_conversions(model: Model, edit: Editor) -> None:
    """The caller passes and gets the integers that the graph works with."""
    _retype(edit, lambda inner: _as_type(inner, inner.dtype))


@model_rule("io_to_int8", effect=Effect.INTERFACE)
def use_int8(model: Model, edit: Editor) -> None:
    """With the scale that the graph works with, so that nothing more is rounded."""
    _retype(edit, lambda inner: _as_type(inner, DType.INT8))


@model_rule("io_to_uint8", effect=Effect.INTERFACE)
def use_uint8(model: Model, edit: Editor) -> None:
    """With the scale that the graph works with, so that nothing more is rounded."""
    _retype(edit, lambda inner: _as_type(inner, DType.UINT8))


def _as_type(inner: Tensor, dtype: DType) -> Type:
    if not inner.quant or inner.quant.per_axis or inner.dtype not in ACTIVATION_TYPES:
        raise Refusal("the graph does not quantize it, so it has no scale")
    if inner.dtype.bits != dtype.bits:
        raise Refusal(f"{dtype} cannot hold its {inner.dtype} values")
    shift = dtype.limits[0] - inner.dtype.limits[0]
    return dtype, Quant(inner.quant.scale, inner.quant.zero_point + shift)


def _retype(edit: Editor, choose: Choice) -> None:
    for side, change in (("inputs", _retype_input), ("outputs", _retype_output)):
        for tensor in chosen(edit, side):
            try:
                change(tensor, edit, choose)
            except Refusal as refusal:
                edit.refused(f"'{tensor.name}': {refusal}")


def _retype_input(old: Tensor, edit: Editor, choose: Choice) -> None:
    readers = old.readers
    is_converted = bool(readers) and all(
        op.kind is Kind.QUANTIZE and same_type(op.output, readers[0].output) for op in readers
    )
    inner = readers[0].output if is_converted and not old.is_output else old
    wanted = _require_change(old, choose(inner))
    new = Tensor("", wanted[0], old.shape, wanted[1])
    change_input(edit, old, new, lambda b, x: _converted(x, old, b))
    if same_type(inner, new):
        _mend_signatures(edit.session.model, inner, new)
    for op in readers if inner is not old else ():
        edit.attempt(op, lambda op, b: _converted(new, op.output, b))


def _mend_signatures(model: Model, inner: Tensor, new: Tensor) -> None:
    """Tools that wrap a model in conversions leave its signatures naming the tensors inside."""
    for entry in model.signatures:
        entry.inputs = [(name, new if t is inner else t) for name, t in entry.inputs]
    graph = new.graph
    if graph and all(t is not inner for entry in model.signatures for _, t in entry.outputs):
        graph.exposed = tuple(t for t in graph.exposed if t is not inner)
        inner.is_output = inner in graph.outputs


def _retype_output(old: Tensor, edit: Editor, choose: Choice) -> None:
    maker = old.made_by(Kind.DEQUANTIZE, Kind.QUANTIZE)
    inner = maker.input if maker and maker.input.quant and not old.is_constant else old
    wanted = _require_change(old, choose(inner))
    like = Tensor("", wanted[0], old.shape, wanted[1])
    change_output(edit, old, lambda b, _: _converted(inner, like, b))


def _require_change(old: Tensor, wanted: Type) -> Type:
    if (old.dtype, old.quant) == wanted:
        raise Refusal("it has that type already")
    return wanted


def _converted(x: Tensor, like: Tensor, b: Builder) -> Tensor:
    if same_type(x, like):
        return x
    return b.op(Kind.QUANTIZE if like.quant else Kind.DEQUANTIZE, x, like=like)
