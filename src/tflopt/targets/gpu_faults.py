"""What LiteRT's GPU accelerator takes without a word, and then computes wrongly."""

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.operands import pairs
from tflopt.ops.windows import windows_of
from tflopt.targets.kernels import Ban, has_option

ARITHMETIC = """ADD SUB MUL DIV ADD_N ATAN2 FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW RIGHT_SHIFT
    SQUARED_DIFFERENCE EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND
    LOGICAL_OR"""
PADS = "PAD PADV2 MIRROR_PAD"


def runtime_ranks(op: Op) -> list[int]:
    return [tensor.rank for tensor in op.inputs if not tensor.is_constant]


def as_image(shape: dims.Shape) -> tuple[int, ...]:
    """The accelerator's four axes. It takes the first for the batch, whatever the rank."""
    sizes = dims.hints(shape)
    return (*sizes[:1], *(1,) * (4 - len(sizes)), *sizes[1:])


def _batch(shape: dims.Shape) -> int:
    return as_image(shape)[0]


def is_stored(tensor: Tensor) -> bool:
    """Whether it is a constant to the accelerator, which dequantizes integers as it runs."""
    decoder = tensor.made_by(Kind.DEQUANTIZE)
    return tensor.is_constant and not (decoder and decoder.input.quant)


def is_int8_product(op: Op) -> bool:
    """Whether the accelerator runs the layer as a matrix product with integer weights."""
    weights = op.inputs[1]
    is_pointwise = op.kind is Kind.CONV_2D and weights.shape[1:3] == (1, 1)
    is_product = is_pointwise or op.kind is Kind.FULLY_CONNECTED
    return is_product and weights.is_literal and weights.dtype in (DType.INT8, DType.INT4)


def _misplaces_constant(op: Op) -> bool:
    constant, x = sorted(op.inputs[:2], key=lambda tensor: not tensor.is_constant)
    if not constant.is_constant or x.is_constant:
        return False
    if _batch(x.shape) != _batch(op.output.shape) or (
        x.rank < op.output.rank and _batch(x.shape) > 1
    ):
        return True
    return constant.rank == op.output.rank < 4 and _batch(constant.shape) > 1


def _misplaces_integers(op: Op) -> bool:
    constants = (t for t in op.inputs if t.is_constant and t.dtype in (DType.INT32, DType.BOOL))
    return any(
        t.elements > 1
        and t.shape != op.output.shape
        and (t.elements == t.shape[-1] or (t.rank < op.output.rank and _batch(t.shape) > 1))
        for t in constants
    )


def _misplaces_padding(op: Op) -> bool:
    if op.input.rank == 3:
        return _batch(op.output.shape) > 1
    return _batch(op.input.shape) == 1 and pairs(op, 1)[0] != (0, 0)


def _flattens(op: Op) -> bool:
    x, weights = op.inputs[:2]
    rows_move = (
        weights.quant and x.rank > op.output.rank and x.elements != _batch(x.shape) * x.shape[-1]
    )
    return x.rank < 2 or x.shape[-1] != weights.shape[-1] or bool(rows_move)


def _along_odd_channels(op: Op) -> bool:
    rank = op.input.rank
    return rank > 1 and rank - 1 in op.axes(1, rank) and dims.hint(op.input.shape[-1]) % 4 > 0


def _reads_siblings(op: Op) -> bool:
    first, second = op.input, op.inputs[-1]
    return first is not second and first.producer is not None and first.producer is second.producer


def _swaps_integers(op: Op) -> bool:
    return op.input.is_constant and op.input.dtype is DType.INT32 and op.input.elements > 1


def _is_grouped(op: Op) -> bool:
    return op.input.ranked and as_image(op.input.shape)[3] != as_image(op.inputs[1].shape)[3]


def _is_no_product(op: Op) -> bool:
    sizes = zip(as_image(op.input.shape)[1:3], windows_of(op), strict=True)
    skips_pixels = any(size > 1 and window.stride > 1 for size, window in sizes)
    return is_int8_product(op) and (skips_pixels or _is_grouped(op))


def _multiplies_pointwise(op: Op) -> bool:
    channels, weights = as_image(op.input.shape)[3], op.inputs[1]
    return weights.shape[1:3] == (1, 1) and 1 < channels < weights.shape[3]


def _drops_bias(op: Op) -> bool:
    bias = op.optional(2)
    return not op.inputs[1].is_constant and bias is not None and bias.scalar != 0


def _crops_elsewhere(op: Op) -> bool:
    """The accelerator crops what a convolution would pad around the input, not the output."""
    sizes = (as_image(tensor.shape)[1:3] for tensor in (op.inputs[2], op.output))
    return any(
        window.pads(small)[0] != window.pads(large)[0]
        for window, small, large in zip(windows_of(op), *sizes, strict=True)
    )


def _reads_spare_channels(op: Op) -> bool:
    """Channels are stored in fours. Only a SOFTMAX is known to leave zeros in the spare ones."""
    return _along_odd_channels(op) and not op.input.made_by(Kind.SOFTMAX)


def _has_whole_exponent(op: Op) -> bool:
    """Whether it may have one for a negative base. Only squares and cubes are multiplied out."""
    base, exponent = (tensor.constant for tensor in op.inputs)
    if (base.real >= 0).all() if base else op.input.made_by(Kind.ABS, Kind.EXP, Kind.RELU):
        return False
    is_multiplied = op.inputs[1].elements == 1 and op.inputs[1].scalar in (2, 3)
    return not exponent or (not is_multiplied and bool((exponent.real % 1 == 0).any()))


def _has_odd_rows(op: Op) -> bool:
    length = dims.hint(op.input.shape[-1])
    return length % 4 > 0 and op.input.elements > length


def _is_plain_integer(op: Op) -> bool:
    return not op.input.dtype.is_float and not op.input.quant


MISPLACED = Ban(ARITHMETIC, "its constant is broadcast along the wrong axes", _misplaces_constant)

FAULTS = (
    MISPLACED,
    Ban(ARITHMETIC, "its constant of integers is broadcast wrongly", _misplaces_integers),
    Ban(ARITHMETIC, "two results of one operator are mixed up", _reads_siblings),
    Ban(
        "SUB DIV FLOOR_DIV FLOOR_MOD RIGHT_SHIFT GREATER GREATER_EQUAL LESS LESS_EQUAL",
        "a constant of integers is taken for the second operand",
        _swaps_integers,
    ),
    Ban(
        "POW",
        "a single base is taken for the exponent",
        lambda op: op.input.is_constant and op.input.elements == 1,
    ),
    Ban("POW", "a negative base gives NaN", _has_whole_exponent),
    Ban("ARG_MAX", "channels are compared in fours", _reads_spare_channels),
    Ban("CONV_2D", "a 1x1 filter of integers ignores strides and groups", _is_no_product),
    Ban(
        "CONV_2D",
        "a computed filter ignores groups",
        lambda op: _is_grouped(op) and not is_stored(op.inputs[1]),
    ),
    Ban("DEPTHWISE_CONV_2D", "a 1x1 filter with a multiplier is misread", _multiplies_pointwise),
    Ban("FULLY_CONNECTED", "computed weights lose the bias", _drops_bias),
    Ban("TRANSPOSE_CONV", "its activation is ignored", lambda op: op.activation != "NONE"),
    Ban("TRANSPOSE_CONV", "its result is cropped elsewhere", _crops_elsewhere),
    Ban("LEAKY_RELU", "its slope must be 0 to 1", lambda op: not 0 <= op.options["alpha"] <= 1),
    Ban("TOPK_V2", "rows are read in fours", _has_odd_rows),
    Ban(PADS, "the wrong axes are padded", _misplaces_padding),
    Ban(
        "ADD SUB MUL DIV",
        "plain integers are clamped wrongly",
        lambda op: op.activation != "NONE" and _is_plain_integer(op),
    ),
    Ban("PAD", "plain integers are padded wrongly", _is_plain_integer),
    Ban("FULLY_CONNECTED", "its input is not flattened first", _flattens),
    Ban("SOFTMAX", "a vector is taken for a batch", lambda op: op.input.rank < 2),
    Ban("CUMSUM", "its options are ignored", has_option("exclusive", "reverse")),
    Ban("CUMSUM", "the batch is not summed", lambda op: op.axes(1, op.input.rank) == (0,)),
    Ban("REVERSE_V2", "channels are reversed in fours", _along_odd_channels),
    Ban(
        ARITHMETIC,
        "quantized operands of different ranks lose their scales",
        lambda op: op.input.quant and len(set(runtime_ranks(op))) > 1,
    ),
    Ban("CONCATENATION", "a single part is not copied", lambda op: len(op.inputs) == 1),
    Ban("ONE_HOT", "a scalar index is misread", lambda op: op.input.rank == 0),
    Ban("EMBEDDING_LOOKUP", "a quantized table is misread", lambda op: op.inputs[1].quant),
    Ban(
        "CAST FLOOR_DIV NEG RIGHT_SHIFT",
        "it works on real values, and the CPU on steps",
        lambda op: spec_of(op).data_of(op)[0].quant,
    ),
)
