"""Does work where the tensors are small: after what discards values, and before what adds some."""

from collections.abc import Iterator

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.kinds import ELEMENTWISE, SLICES
from tflopt.ops.operands import axis_option, reduced_axes
from tflopt.ops.slices import ranges_of
from tflopt.ops.windows import windows_of
from tflopt.passes.cpu.choice import cpu_rule
from tflopt.passes.cpu.layers import is_float, is_grouped, is_pointwise, total, zeros
from tflopt.rewrite import Builder, Effect, declare
from tflopt.rewrite.match import only_moves

declare("hoist_conv_above_resize", "Applies a 1x1 convolution before a resize enlarges its input.")
declare("hoist_slice", "Slices before elementwise operators and layers, which then do less.")
declare("hoist_mean", "Averages positions before a linear layer, which then runs once.")

_RESIZES = (Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR)
_DENSE = (Kind.CONV_2D, Kind.FULLY_CONNECTED)


@cpu_rule("hoist_conv_above_resize", on=Kind.CONV_2D)
def convolve_before_resizing(op: Op, b: Builder) -> Iterator[Tensor]:
    """A resize averages positions and a 1x1 convolution mixes channels, so the two commute.

    Behind a CONCATENATION of channels, each part gets its own share of the filter.
    """
    if not (is_pointwise(op) and is_float(op)) or is_grouped(op):
        return
    joined = op.input.made_by(Kind.CONCATENATION)
    parts = joined.inputs if joined and axis_option(joined, 4) == 3 else [op.input]
    if not any(part.made_by(*_RESIZES) for part in parts):
        return
    weights, terms, start = op.inputs[1].require_constant(), [], 0
    for part in parts:
        share = weights.take(range(start, stop := start + dims.fixed(part.shape[-1])), 3)
        bias = zeros(op.output.shape[-1]) if start else op.inputs[2]
        resize = part.made_by(*_RESIZES)
        term = b.clone(op, resize.input if resize else part, share, bias, activation="NONE")
        terms.append(b.clone(resize, term, resize.inputs[1]) if resize else term)
        start = stop
    yield total(b, terms, op.activation)


@cpu_rule("hoist_slice", on=SLICES, effect=Effect.EXACT)
def slice_first(op: Op, b: Builder) -> Iterator[Tensor]:
    """What a slice drops is not computed."""
    if only_moves(op) and op.input.sole_reader is op:
        for part in _computed_parts(b, op.input, ranges_of(op)):
            yield b.reshape(part, op.output.shape)


@cpu_rule("hoist_slice", on=Kind.CONV_2D, effect=Effect.EXACT)
def stride_first(op: Op, b: Builder) -> Iterator[Tensor]:
    """A 1x1 convolution with a stride is a slice and then a plain one."""
    windows = windows_of(op)
    if is_pointwise(op) or is_hybrid(op) or any(window.size > 1 for window in windows):
        return
    sizes = map(dims.fixed, op.input.shape[1:3])
    kept = [range(0, size, window.stride) for size, window in zip(sizes, windows, strict=True)]
    for part in _computed_parts(b, op.input, [None, *kept, None]):
        yield b.clone(op, part, *op.inputs[1:], stride_h=1, stride_w=1)


def _computed_parts(b: Builder, x: Tensor, ranges: list[range | None]) -> Iterator[Tensor]:
    """These positions of `x`, with the slice moved ever further up."""
    for depth in range(1, 5):
        yield _part(b, x, ranges, depth)


def _part(b: Builder, x: Tensor, ranges: list[range | None], depth: int) -> Tensor:
    op = x.made_by(*ELEMENTWISE, *_DENSE, fused=True)
    if not (depth and op and x.sole_reader) or x.is_constant:
        return b.slice(x, ranges)
    if spec_of(op).elementwise:
        if any(tensor.quant and tensor.quant.per_axis for tensor in op.inputs):
            return b.slice(x, ranges)
        operands = {t: _part(b, t, _broadcast(ranges, t, x), depth - 1) for t in op.inputs}
        return b.clone(op, *(operands[tensor] for tensor in op.inputs))
    # A hybrid layer's rounding depends on all that it reads.
    if is_hybrid(op) or is_grouped(op) or not all(t.constant for t in op.operands[1:]):
        return b.slice(x, ranges)
    *places, channels = ranges
    weights, *bias = op.operands[1:]
    parameters = [b.slice(weights, [channels, *[None] * (weights.rank - 1)])]
    parameters += [b.slice(b.reshape(t, [t.elements]), [channels]) for t in bias]
    if is_pointwise(op):
        return b.clone(op, _part(b, op.input, [*places, None], depth - 1), *parameters)
    return b.slice(b.clone(op, op.input, *parameters), [*places, None])


def _broadcast(ranges: list[range | None], operand: Tensor, result: Tensor) -> list[range | None]:
    """The positions of an operand that lead to these of the result."""
    skipped = result.rank - operand.rank
    sizes = zip(ranges[skipped:], operand.shape, result.shape[skipped:], strict=True)
    return [part if size == whole else None for part, size, whole in sizes]


@cpu_rule("hoist_mean", on=Kind.MEAN)
def average_first(op: Op, b: Builder) -> Iterator[Tensor]:
    """The mean of a linear layer's results is its result for the mean."""
    layer, axes = op.input.made_by(*_DENSE), reduced_axes(op)
    is_exact = layer and is_float(layer) and op.output.dtype is DType.FLOAT32
    if layer and is_exact and is_pointwise(layer) and op.input.rank - 1 not in axes:
        mean = b.reduce(Kind.MEAN, layer.input, axes)
        yield b.reshape(b.clone(layer, mean, *layer.inputs[1:]), op.output.shape)
