"""Other spellings of scales and shifts, for back ends that lack one. No level selects them."""

from dataclasses import replace

import numpy as np

from tflopt.ir import Constant, DType, Kind, Op, Quant, Tensor, dims
from tflopt.passes.affine.maps import AFFINE_KINDS, affine_operand
from tflopt.passes.affine.runs import Path
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule
from tflopt.rewrite.match import with_constant

declare(
    "replace_cw_mul_add_with_depthwise_conv",
    "Writes a scale and a shift per channel as a 1x1 DEPTHWISE_CONV_2D.",
    named_only=True,
)
declare("replace_sub_with_add", "Adds the negated constant in place of a SUB.", named_only=True)
declare(
    "expand_broadcast_const",
    "Stores the constant of an ADD, SUB, MUL or DIV at the size of the result.",
    named_only=True,
    inverse=["remove_broadcast"],
)
declare(
    "make_batchnorm_gamma_positive",
    "Overwrites the negative scales of a batch norm with RELU with 1e-10.",
    once=True,  # Other passes may fold a sign into the scales, and the rest would then go too.
)

_TINY_SCALE = 1e-10


@rule("replace_cw_mul_add_with_depthwise_conv", on=AFFINE_KINDS, effect=Effect.ROUNDING, fused=True)
def scale_and_shift_as_depthwise(op: Op, b: Builder) -> Tensor | None:
    """The scales are the filter, and the shifts the bias."""
    if op.output.rank != 4 or op.output.quant or not affine_operand(op):
        return None
    run = Path.ending_in(op)[0]
    x, affine = run.start, run.affine
    if not (affine.scales and affine.shifts and x.rank == 4):
        return None
    channels = dims.fixed(x.shape[-1])
    scale, shift = (
        Constant.of(np.broadcast_to(part, channels), DType.FLOAT32) for part in affine.per_channel()
    )
    return b.op(Kind.DEPTHWISE_CONV_2D, x, scale.with_rank(4), shift, activation=op.activation)


@rule("replace_sub_with_add", on=Kind.SUB, effect=Effect.ROUNDING, fused=True)
def add_negated(op: Op, b: Builder) -> Tensor | None:
    """x - c is x + (-c)."""
    if not (constant := op.inputs[1].constant):
        return None
    return b.op(Kind.ADD, op.input, _negated(constant), like=op.output, **op.options)


@rule("expand_broadcast_const", on=(Kind.ADD, Kind.SUB, Kind.MUL, Kind.DIV), fused=True)
def expand_constant(op: Op, b: Builder) -> Tensor | None:
    """Each element is repeated along the axes on which it was broadcast."""
    first, second = (tensor.constant for tensor in op.inputs)
    constant = first or second
    if not constant or (first and second) or constant.shape == op.output.shape:
        return None
    b.session.require_room(op.output.nbytes)
    constant = constant.with_rank(op.output.rank)
    for axis, size in enumerate(op.output.static_shape):
        if constant.shape[axis] != size:
            constant = constant.take(np.zeros(size, int), axis)
    return b.clone(op, *((constant, op.inputs[1]) if first else (op.input, constant)))


@rule("make_batchnorm_gamma_positive", on=Kind.MUL, effect=Effect.LOSSY)
def drop_negative_scales(op: Op, b: Builder) -> Tensor | None:
    """Those channels no longer depend on the input, and the scale can cross the RELU."""
    add, operands = op.output.sole_reader, with_constant(op)
    if not (add and operands and add.kind is Kind.ADD and affine_operand(add)) or op.output.quant:
        return None
    after = add.output.sole_reader
    is_rectified = add.activation == "RELU" or (after and after.kind is Kind.RELU)
    x, scale = operands
    if not (is_rectified and np.any(scale.real < 0)):
        return None
    return b.mul(x, np.where(scale.real < 0, _TINY_SCALE, scale.real))


def _negated(constant: Constant) -> Constant:
    if constant.quant and constant.dtype.bits == 8:  # Mirrors the range, so that every value fits.
        ends, quant = sum(constant.dtype.limits), constant.quant
        stored = (ends - constant.stored.astype(int)).astype(constant.stored.dtype)
        mirrored = Quant(quant.scales, ends - quant.zero_points, quant.axis)
        return replace(constant, stored=stored, quant=mirrored)
    if constant.dtype.is_float:
        return replace(constant, stored=np.asarray(-constant.stored))
    if constant.dtype.is_integer and np.any(constant.stored == constant.dtype.limits[0]):
        raise Refusal(f"a value does not fit {constant.dtype}")
    return constant.with_real(-constant.real)
