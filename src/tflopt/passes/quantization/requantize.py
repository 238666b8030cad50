"""Chains of QUANTIZE and DEQUANTIZE, and a QUANTIZE from one scale to another."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.ir.op import CLAMPS
from tflopt.ops.kinds import LAYERS
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.clamps import intersect, representable, require_redundant_clamp
from tflopt.rewrite.match import same_type

declare("remove_redundant_quantize", "Shortens QUANTIZE chains where only rounding changes.")
declare("fuse_requantize", "Lets an operator write the scale that a QUANTIZE converts it to.")
declare(
    "split_requantize",
    "Turns a QUANTIZE between integer types into DEQUANTIZE and QUANTIZE.",
    named_only=True,
    inverse=["remove_redundant_quantize"],
)

ACTIVATION_TYPES = (DType.INT8, DType.UINT8, DType.INT16)

_RESCALING = (*LAYERS, Kind.ADD, Kind.SUB, Kind.MUL, Kind.MEAN)
_SCALE_RATIOS = (2**-8, 2**7)  # What XNNPACK's requantizing kernel takes.


@rule("remove_redundant_quantize", on=Kind.QUANTIZE)
def drop_lossless_detour(op: Op, b: Builder) -> Tensor | None:
    """Integers come back unchanged, directly or from a type that holds them all."""
    if same_type(op.input, op.output):
        return op.input
    inner = op.input.made_by(Kind.QUANTIZE, Kind.DEQUANTIZE)
    if inner and inner.input.dtype in ACTIVATION_TYPES and same_type(inner.input, op.output):
        return inner.input if _is_lossless(inner) else None
    return None


@rule("remove_redundant_quantize", on=Kind.DEQUANTIZE)
def dequantize_from_source(op: Op, b: Builder) -> Tensor | None:
    """A change of type that loses nothing is not needed before a DEQUANTIZE."""
    inner = op.input.made_by(Kind.QUANTIZE)
    if inner and inner.input.dtype in ACTIVATION_TYPES and _is_lossless(inner):
        return b.clone(op, inner.input)
    return None


@rule("remove_redundant_quantize", on=Kind.QUANTIZE, effect=Effect.ROUNDING)
def quantize_once(op: Op, b: Builder) -> Tensor | None:
    """The step before is dropped if it neither clamps nor rounds more coarsely than the last."""
    inner = op.input.made_by(Kind.QUANTIZE, Kind.DEQUANTIZE)
    if not inner or inner.input.is_constant or not op.output.quant:
        return None
    source, middle, step = inner.input, inner.output, op.output.quant.scale
    if not _is_lossless(inner):
        if not middle.quant or middle.quant.scale > step:
            raise Refusal("the first QUANTIZE rounds more coarsely than the second")
        kept = intersect(representable(source), representable(op.output))
        require_redundant_clamp(representable(middle), kept, step / 2)
    if source.dtype is DType.FLOAT32:
        return b.clone(op, source)
    return requantized(source, op.output, b)


@rule("fuse_requantize", on=Kind.QUANTIZE, effect=Effect.ROUNDING)
def fuse_requantize(op: Op, b: Builder) -> Tensor | None:
    """The producer rounds once, if its own range clamped nothing that the result can hold."""
    host, inner, outer = op.input.made_by(*_RESCALING, fused=True), op.input, op.output
    if not (host and inner.quant and outer.quant) or inner.dtype is not outer.dtype:
        return None
    if inner.sole_reader is not op:
        raise Refusal("the tensor has another reader at its old scale")
    if outer.dtype is DType.INT16 and (
        outer.quant.zero_point or host.options.get("pot_scale_int16")
    ):
        raise Refusal("the INT16 kernel cannot write this quantization")
    if inner.quant.scale > 2 * outer.quant.scale and not b.named:
        raise Refusal("results would move by several steps of the finer scale")
    kept = intersect(CLAMPS[host.activation], representable(outer))
    require_redundant_clamp(representable(inner), kept, max(inner.quant.scale, outer.quant.scale))
    return b.clone(host, *host.inputs, like=outer, shape=outer.shape)


@rule("split_requantize", on=Kind.QUANTIZE, effect=Effect.ROUNDING)
def split_requantize(op: Op, b: Builder) -> Tensor | None:
    """For runtimes that convert only between integers and floats."""
    if op.input.dtype not in ACTIVATION_TYPES or op.output.dtype not in ACTIVATION_TYPES:
        return None
    return b.clone(op, b.op(Kind.DEQUANTIZE, op.input))


def requantized(x: Tensor, like: Tensor, b: Builder) -> Tensor:
    """`x` in the type of `like`. A level takes only conversions that are fast everywhere."""
    if same_type(x, like):
        return x
    if not (x.quant and like.quant and {x.dtype, like.dtype} <= set(ACTIVATION_TYPES)):
        raise Refusal("no kernel converts between these types")
    if x.dtype is DType.INT16 and (like.dtype is DType.UINT8 or like.quant.zero_point):
        raise Refusal("no kernel converts INT16 to this type")
    ratio = x.quant.scale / like.quant.scale
    is_fast = x.dtype is like.dtype is DType.INT8 and _SCALE_RATIOS[0] <= ratio <= _SCALE_RATIOS[1]
    if not (is_fast or b.named):
        raise Refusal("the direct conversion may run on a slower kernel")
    return b.op(Kind.QUANTIZE, x, like=like)


def _is_lossless(conversion: Op) -> bool:
    """Whether the result holds the very values of the operand."""
    source, result = conversion.input, conversion.output
    if not source.quant:
        return False
    if not result.quant:
        return result.dtype is DType.FLOAT32
    holds_all = intersect(representable(source), representable(result)) == representable(source)
    return holds_all and source.quant.scale == result.quant.scale
