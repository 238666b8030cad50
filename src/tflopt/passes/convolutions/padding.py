"""Explicit padding and cropping that a window's own SAME padding can do."""

from tflopt.ir import Dim, Kind, Op, Tensor, dims
from tflopt.ops.kinds import SLICES
from tflopt.ops.slices import ranges_of
from tflopt.ops.windows import Window, windows_of
from tflopt.passes.convolutions.channels import with_output_channels
from tflopt.passes.slicing.pads import PADS, Padding, never_wins_a_maximum
from tflopt.rewrite import Builder, Refusal, declare, rule
from tflopt.rewrite.match import only_moves

declare("fuse_slice_with_tconv", "Makes a TRANSPOSE_CONV compute only what a slice keeps of it.")


@rule("fuse_pad", on=(Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, Kind.MAX_POOL_2D), fused=True)
def pad_in_window(op: Op, b: Builder) -> Tensor | None:
    """A pad goes if SAME padding puts every window in the same place."""
    pad = op.input.made_by(*PADS)
    if not pad:
        return None
    padding = Padding.of(pad)
    if not padding.is_spatial:
        return None
    if not (never_wins_a_maximum(pad) if op.kind is Kind.MAX_POOL_2D else padding.value == 0):
        raise Refusal("the padded values would change the result")
    for axis, window in enumerate(windows_of(op), 1):
        offset = padding.amounts[axis][0] + window.pads(op.input.shape[axis])[0]
        same = window._replace(padding="SAME")
        if not _lines_up(same, pad.input.shape[axis], op.output.shape[axis], offset):
            raise Refusal("SAME pads other amounts")
    return b.clone(op, pad.input, *op.inputs[1:], padding="SAME")


@rule("fuse_slice_with_tconv", on=SLICES)
def crop_in_transposed_conv(op: Op, b: Builder) -> Tensor | None:
    """A crop goes if SAME or VALID padding gives it. Channels are cut from the filter."""
    layer = op.input.made_by(Kind.TRANSPOSE_CONV, fused=True)
    if not layer or op.output.rank != 4 or not only_moves(op):
        return None
    shape = layer.output.static_shape
    batch, *kept, channels = (part or range(0) for part in ranges_of(op))
    if batch != range(shape[0]) or any(part.step != 1 or not part for part in kept):
        return None
    if kept == [range(size) for size in shape[1:3]]:
        return None if channels == range(shape[3]) else with_output_channels(layer, channels, b)
    if not layer.output.sole_reader:
        raise Refusal("the layer has another reader")
    for padding in ("VALID", "SAME"):
        if all(_crops(layer, axis, part, padding) for axis, part in enumerate(kept, 1)):
            smaller = [shape[0], *map(len, kept), shape[3]]
            result = b.clone(layer, smaller, *layer.inputs[1:], padding=padding)
            return b.slice_axis(result, 3, channels)
    raise Refusal("neither SAME nor VALID crops these amounts")


def _crops(layer: Op, axis: int, kept: range, padding: str) -> bool:
    window = windows_of(layer)[axis - 1]
    offset = kept.start + window.pads(layer.output.shape[axis])[0]
    is_delegated = padding == "VALID" or window.size >= window.stride
    positions = dims.fixed(layer.inputs[2].shape[axis])
    return is_delegated and _lines_up(
        window._replace(padding=padding), len(kept), positions, offset
    )


def _lines_up(window: Window, size: Dim, positions: Dim, offset: int) -> bool:
    """Whether the window stops so many times on an axis, and starts `offset` before it."""
    return window.output_size(size) == positions and window.pads(size)[0] == offset
