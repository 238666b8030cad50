"""What LiteRT's GPU accelerator takes without a word, and then computes wrongly."""

from tflopt.ir import DType, Op, dims
from tflopt.ops import spec_of
from tflopt.ops.operands import pairs
from tflopt.targets.kernels import Ban, Bans, has_option

ARITHMETIC = """ADD SUB MUL DIV ADD_N ATAN2 FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW RIGHT_SHIFT
    SQUARED_DIFFERENCE EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND
    LOGICAL_OR"""
PADS = "PAD PADV2 MIRROR_PAD"


def runtime_ranks(op: Op) -> list[int]:
    return [tensor.rank for tensor in op.inputs if not tensor.is_constant]


def _batch(shape: dims.Shape) -> int:
    """The accelerator takes the first axis for the batch, whatever the rank."""
    return dims.hint(shape[0]) if shape else 1


def _misplaces_constant(op: Op) -> bool:
    constant, x = sorted(op.inputs[:2], key=lambda tensor: not tensor.is_constant)
    if not constant.is_constant or x.is_constant:
        return False
    if _batch(x.shape) != _batch(op.output.shape) or (
        x.rank < op.output.rank and _batch(x.shape) > 1
    ):
        return True
    return constant.rank == op.output.rank < 4 and _batch(constant.shape) > 1


def _has_integer_vector(op: Op) -> bool:
    constants = (t for t in op.inputs if t.is_constant and t.dtype is DType.INT32)
    return any(1 < t.elements == t.shape[-1] and t.shape != op.output.shape for t in constants)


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


def _reverses_odd_channels(op: Op) -> bool:
    rank = op.input.rank
    return rank > 1 and rank - 1 in op.axes(1, rank) and dims.hint(op.input.shape[-1]) % 4 > 0


def _reads_siblings(op: Op) -> bool:
    first, second = op.input, op.inputs[-1]
    return first is not second and first.producer is not None and first.producer is second.producer


def _has_odd_rows(op: Op) -> bool:
    length = dims.hint(op.input.shape[-1])
    return length % 4 > 0 and op.input.elements > length


def _is_plain_integer(op: Op) -> bool:
    return not op.input.dtype.is_float and not op.input.quant


FAULTS = Bans(
    Ban(ARITHMETIC, "its constant is broadcast along the wrong axes", _misplaces_constant),
    Ban(ARITHMETIC, "a vector of integers is misread", _has_integer_vector),
    Ban(ARITHMETIC, "two results of one operator are mixed up", _reads_siblings),
    Ban("LEAKY_RELU", "its slope must be 0 to 1", lambda op: not 0 <= op.options["alpha"] <= 1),
    Ban("TOPK_V2", "rows are read in fours", _has_odd_rows),
    Ban(PADS, "the wrong axes are padded", _misplaces_padding),
    Ban("PAD", "plain integers are padded wrongly", _is_plain_integer),
    Ban("FULLY_CONNECTED", "its input is not flattened first", _flattens),
    Ban("SOFTMAX", "a vector is taken for a batch", lambda op: op.input.rank < 2),
    Ban("CUMSUM", "its options are ignored", has_option("exclusive", "reverse")),
    Ban("CUMSUM", "the batch is not summed", lambda op: op.axes(1, op.input.rank) == (0,)),
    Ban("REVERSE_V2", "channels are reversed in fours", _reverses_odd_channels),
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
