"""Grouped convolutions as operators that more runtimes have."""

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.passes.slicing.joins import concat_narrowly
from tflopt.rewrite import Builder, Effect, Refusal, declare, rule

declare(
    "substitute_grouped_conv_to_depthwise",
    "Turns a CONV_2D with one input channel per group into DEPTHWISE_CONV_2D.",
)
declare(
    "split_grouped_conv",
    "Turns a grouped CONV_2D or TRANSPOSE_CONV into SPLIT, a layer per group and CONCATENATION.",
    named_only=True,
)


@rule("substitute_grouped_conv_to_depthwise", on=Kind.CONV_2D, fused=True, effect=Effect.ROUNDING)
def use_depthwise(op: Op, b: Builder) -> Tensor | None:
    """Groups of one channel are what DEPTHWISE_CONV_2D computes."""
    x, weights, *bias = op.inputs
    if weights.shape[-1] != 1 or x.shape[-1] == 1:
        return None
    if weights.quant and not x.quant:
        raise Refusal("the two kernels quantize a float input differently")
    options = dict(op.options)
    if options.pop("quantized_bias_type") not in ("FLOAT32", "INT64" if x.quant else ""):
        raise Refusal("DEPTHWISE_CONV_2D cannot choose its accumulator")
    options["depth_multiplier"] = dims.fixed(weights.shape[0] // x.shape[-1])
    moved = weights.require_constant().transpose((3, 1, 2, 0))
    return b.op(Kind.DEPTHWISE_CONV_2D, x, moved, *bias, like=op.output, **options)


@rule(
    "split_grouped_conv", on=(Kind.CONV_2D, Kind.TRANSPOSE_CONV), fused=True, effect=Effect.ROUNDING
)
def split_groups(op: Op, b: Builder) -> Tensor | None:
    """Each group is a layer of its own, with its share of the filter, the bias and the scales."""
    is_transposed = op.kind is Kind.TRANSPOSE_CONV
    x, weights = op.inputs[2 if is_transposed else 0], op.inputs[1]
    # Converters store a grouped deconvolution's filter with the groups along either end.
    axis = 0 if weights.shape[0] == op.output.shape[-1] else 3
    whole, share = (x, weights.shape[3]) if axis == 0 else (op.output, weights.shape[0])
    groups = dims.fixed(whole.shape[-1] // share)
    if groups < 2:
        return None

    def part(tensor: Tensor, axis: int, group: int) -> Tensor:
        size = dims.fixed(tensor.shape[axis]) // groups
        return b.slice_axis(tensor, axis, range(group * size, (group + 1) * size))

    bias = op.optional(3 if is_transposed else 2)
    results = []
    for group, channels in enumerate(b.multi_op(Kind.SPLIT, 3, x, num_splits=groups)):
        own_weights, own_bias = part(weights, axis, group), [part(bias, 0, group)] if bias else []
        if is_transposed:
            shape = [*op.output.static_shape[:3], dims.fixed(own_weights.shape[0])]
            results.append(b.clone(op, shape, own_weights, channels, *own_bias))
        else:
            results.append(b.clone(op, channels, own_weights, *own_bias))
    return concat_narrowly(b, results, 3, op.output)
