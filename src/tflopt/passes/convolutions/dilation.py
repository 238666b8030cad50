"""Dilated convolutions that a converter left spelled out."""

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops.kinds import RESHAPES
from tflopt.ops.operands import pairs
from tflopt.ops.windows import Window, windows_of
from tflopt.rewrite import Builder, Effect, Refusal, Stage, declare, rule
from tflopt.rewrite.match import only_moves

declare(
    "fuse_dilated_conv",
    "Turns SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND into a dilated convolution.",
)


@rule("fuse_dilated_conv", on=Kind.BATCH_TO_SPACE_ND, effect=Effect.ROUNDING, stage=Stage.RECOGNIZE)
def dilate(op: Op, b: Builder) -> Tensor | None:
    """The block sizes are dilations, and what is padded but not cropped again is padding."""
    conv = _before_reshape(op.input).made_by(Kind.CONV_2D, Kind.DEPTHWISE_CONV_2D, fused=True)
    spread = conv and _before_reshape(conv.input).made_by(Kind.SPACE_TO_BATCH_ND)
    if not (conv and spread and only_moves(op) and only_moves(spread)):
        return None
    windows, blocks = windows_of(conv), list(spread.ints(1))
    if blocks != list(op.ints(1)) or any(w.stride > 1 or w.padding != "VALID" for w in windows):
        return None
    amounts = [
        (dims.fixed(padded[0] - cropped[0]), dims.fixed(padded[1] - cropped[1]))
        for padded, cropped in zip(pairs(spread, 2), pairs(op, 2), strict=True)
    ]
    if min(map(min, amounts)) < 0:
        raise Refusal("more is cropped than was padded")
    x, shape = spread.input, op.output.shape
    if x.rank == 3:  # A 1-D convolution, with a spatial axis of size 1 around it.
        axis = 1 if conv.input.shape[1] == 1 == conv.output.shape[1] else 2
        expected = [(*t.shape[:axis], 1, *t.shape[axis:]) for t in (spread.output, op.input, x)]
        x, shape = b.reshape(x, expected.pop()), (*shape[:axis], 1, *shape[axis:])
        blocks.insert(axis - 1, 1)
        amounts.insert(axis - 1, (0, 0))
    else:
        expected = [spread.output.shape, op.input.shape]
    if expected != [conv.input.shape, conv.output.shape] or len(blocks) != 2:
        return None

    down, across = dilated = [
        Window(window.size, 1, window.dilation * block, "SAME")
        for window, block in zip(windows, blocks, strict=True)
    ]
    is_same = amounts == [w.pads(size) for w, size in zip(dilated, x.shape[1:3], strict=True)]
    result = b.clone(
        conv,
        x if is_same else b.pad(x, [(0, 0), *amounts, (0, 0)]),
        *conv.inputs[1:],
        shape=shape,
        padding="SAME" if is_same else "VALID",
        dilation_h_factor=down.dilation,
        dilation_w_factor=across.dilation,
    )
    return b.reshape(result, op.output.shape)


def _before_reshape(tensor: Tensor) -> Tensor:
    reshape = tensor.made_by(*RESHAPES)
    return reshape.input if reshape and only_moves(reshape) else tensor
