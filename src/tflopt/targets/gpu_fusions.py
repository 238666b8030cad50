"""Neighbours that LiteRT's GPU accelerator merges into one, although that changes the results.

Each ban is on the second of the two. The accelerator rounds each quantized tensor in an operator
of its own, which keeps quantized neighbours apart.
"""

from tflopt.ir import Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.operands import axis_option, pairs
from tflopt.targets.gpu_faults import as_image, is_int8_product, is_stored
from tflopt.targets.kernels import Ban, kinds_named

_SLIDING = "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED"
_LAYERS = f"{_SLIDING} TRANSPOSE_CONV BATCH_MATMUL"
_POOLS = "MAX_POOL_2D AVERAGE_POOL_2D"
_JOINS = "CONCATENATION PACK"
_REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD"
SECONDS = f"{_LAYERS} {_POOLS} {_JOINS} {_REDUCTIONS} ADD MUL"

_LOWEST_HALF = -65504
_RECTIFIERS = ("RELU", "RELU6")


def _source(x: Tensor) -> Tensor | None:
    """`x` before any RESHAPE that the accelerator drops, unless something else reads it too."""
    while not x.quant and len(x.readers) <= 1:
        reshape = x.made_by(Kind.RESHAPE)
        if not reshape or x.is_output or as_image(reshape.input.shape) != as_image(x.shape):
            return x
        x = reshape.input
    return None


def _firsts(op: Op, kinds: str) -> list[Op]:
    """The operators of these kinds that only `op` reads."""
    sources = (_source(x) for x in spec_of(op).data_of(op) if not x.is_constant)
    return [first for x in sources if x and (first := x.made_by(*kinds_named(kinds)))]


def _has_fixed_weights(op: Op) -> bool:
    weights = op.inputs[1]
    is_matrix = op.kind is not Kind.BATCH_MATMUL or weights.rank == 2
    return is_stored(weights) and is_matrix and not is_int8_product(op)


def _is_per_channel(op: Op) -> bool:
    vectors = (t for t in op.inputs if t.is_constant and t.elements in (1, *t.shape[-1:]))
    return any(vectors) or (op.kind is Kind.ADD and op.input is op.inputs[1])


def _is_convolution(op: Op) -> bool:
    """Whether the accelerator runs it as one."""
    is_dense = op.kind in (Kind.FULLY_CONNECTED, Kind.BATCH_MATMUL)
    return as_image(op.input.shape)[1:3] != (1, 1) if is_dense else op.kind is Kind.CONV_2D


def _with_arithmetic(op: Op, kinds: str = "MUL ADD") -> list[Op]:
    """`op`, and the arithmetic before it that a layer can absorb, one operator after another."""
    chain = [op]
    for link in chain:
        chain += filter(_is_per_channel, _firsts(link, kinds))
    return chain


def _overwrites_layer(op: Op) -> bool:
    if not (
        any(o.output.is_output for o in _firsts(op, f"{_LAYERS} MUL ADD")) and _is_per_channel(op)
    ):
        return False
    return any(map(_has_fixed_weights, _firsts(_with_arithmetic(op)[-1], _LAYERS)))


def _absorbs_arithmetic(op: Op) -> bool:
    is_padded = op.options.get("padding") == "SAME" and op.inputs[1].shape[1:3] != (1, 1)
    chain = _with_arithmetic(op, "MUL ADD" if _is_convolution(op) and not is_padded else "MUL")
    return any(link.output.is_output for link in chain[1:]) and _has_fixed_weights(op)


def _absorbs_sum(op: Op) -> bool:
    return any(add.output.is_output for add in _sums(op))


def _sums(op: Op) -> list[Op]:
    """Those before `op` that add two computed tensors of one shape."""
    adds = (add for add in _firsts(op, "ADD") if not any(map(is_stored, add.inputs)))
    return [add for add in adds if as_image(add.input.shape) == as_image(add.inputs[1].shape)]


def _pads(op: Op, axes: set[int]) -> list[Op]:
    """Those before `op` that pad only these axes of the accelerator's image."""
    return [
        pad
        for pad in _firsts(op, "PAD PADV2")
        if pad.input.rank in (3, 4)
        and all(p == (0, 0) or a in axes for a, p in enumerate(pairs(pad, 1), 4 - pad.input.rank))
    ]


def _fill(pad: Op) -> float | None:
    return fill.scalar if (fill := pad.optional(2)) else 0


def _is_lost(pad: Op) -> bool:
    """Whether a reader that pads with zeros by itself cannot stand in for it."""
    return pad.output.is_output or _fill(pad) != 0


def _absorbs_border(op: Op) -> bool:
    is_sliding = op.kind is Kind.DEPTHWISE_CONV_2D or _is_convolution(op)
    return is_sliding and not is_int8_product(op) and any(map(_is_lost, _pads(op, {1, 2})))


def _absorbs_channels(op: Op) -> bool:
    if op.input is op.inputs[1] or any(tensor.is_constant for tensor in op.inputs):
        return False
    return any(_is_lost(pad) or op.input.shape != op.inputs[1].shape for pad in _pads(op, {3}))


def _skips_border(op: Op) -> bool:
    return any(pad.output.is_output or not _never_wins(pad, op) for pad in _pads(op, {1, 2}))


def _never_wins(pad: Op, pool: Op) -> bool:
    fill, before = _fill(pad), pad.input.producer
    window = min(pool.options["filter_height"], pool.options["filter_width"])
    widest = max(dims.hint(amount) for pair in pairs(pad, 1) for amount in pair)
    if pool.kind is not Kind.MAX_POOL_2D or fill is None or widest >= window:
        return False
    is_rectified = before and (before.kind in _RECTIFIERS or before.activation in _RECTIFIERS)
    return fill <= (0 if is_rectified else _LOWEST_HALF)


def stacks_in_place(op: Op) -> bool:
    """Whether a PACK or an UNPACK needs no RESHAPE between the parts and the whole."""
    part, whole = (op.input, op.output) if op.kind is Kind.PACK else (op.output, op.input)
    axis = axis_option(op, whole.rank)
    return as_image(part.shape) == as_image((*whole.shape[:axis], 1, *whole.shape[axis + 1 :]))


def _rejoins(op: Op) -> bool:
    splits = _firsts(op, "SPLIT SPLIT_V UNPACK")
    if not len(splits) == len(op.inputs) == len(set(op.inputs)) > 1 or len(set(splits)) > 1:
        return False
    if sum(bool(tensor.readers) for tensor in splits[0].outputs) > len(op.inputs):
        return False
    return all(stacks_in_place(o) for o in (splits[0], op) if o.kind in (Kind.PACK, Kind.UNPACK))


_LOST_OUTPUT = "it is merged with the operator that writes an output"
_LOST_PADDING = "the padding before it is merged into it"

FUSIONS = (
    Ban("ADD MUL", _LOST_OUTPUT, _overwrites_layer),
    Ban(_LAYERS, _LOST_OUTPUT, _absorbs_arithmetic),
    Ban(_REDUCTIONS, _LOST_OUTPUT, _absorbs_sum),
    Ban("REDUCE_MAX REDUCE_MIN", "the sum before it is merged into it", _sums),
    Ban(_SLIDING, _LOST_PADDING, _absorbs_border),
    Ban("ADD", _LOST_PADDING, _absorbs_channels),
    Ban(_POOLS, _LOST_PADDING, _skips_border),
    Ban(_JOINS, "it is dropped together with the split before it", _rejoins),
)
