"""The whole graph on LiteRT's GPU accelerator."""

from collections.abc import Callable

from tflopt.ir import DType, Kind, Op, Tensor, dims
from tflopt.ops.slices import index_of
from tflopt.targets.device import Device
from tflopt.targets.gpu_faults import ARITHMETIC, FAULTS, MISPLACED, PADS, is_stored, runtime_ranks
from tflopt.targets.gpu_fusions import FUSIONS, stacks_in_place
from tflopt.targets.gpu_spares import SPOILT
from tflopt.targets.kernels import (
    Ban,
    Bans,
    Kernels,
    computed,
    kinds_named,
    rank_above,
    wide_operand,
)
from tflopt.targets.target import Refused

_REDUCTIONS = "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY ARG_MAX"
_LAYERS = "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED"

# It computes in float, so it takes 8-bit tensors nearly everywhere.
_TYPES = {
    "FLOAT32 FLOAT16": "ADD_N ATAN2 CEIL COS CUMSUM FLOOR LSTM ONE_HOT POW ROUND SIN SQUARE",
    "FLOAT32 FLOAT16 INT8 UINT8": """AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D
        DEPTH_TO_SPACE DEQUANTIZE ELU EMBEDDING_LOOKUP EXP FULLY_CONNECTED GELU HARD_SWISH
        LEAKY_RELU LOG LOGISTIC MAX_POOL_2D MEAN MIRROR_PAD PADV2 PRELU QUANTIZE RELU RELU6
        RELU_N1_TO_1 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SOFTMAX SPACE_TO_DEPTH SPLIT
        SPLIT_V SQRT SQUARED_DIFFERENCE TANH TOPK_V2 TRANSPOSE_CONV UNPACK""",
    "FLOAT32 FLOAT16 INT8 UINT8 INT32": """ABS ADD ARG_MAX DIV FLOOR_DIV FLOOR_MOD GREATER
        GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM MUL NEG PACK REDUCE_MAX REDUCE_MIN
        REDUCE_PROD RIGHT_SHIFT SIGN STRIDED_SLICE SUB SUM TILE""",
    "FLOAT32 FLOAT16 INT8 UINT8 INT32 BOOL": """BITCAST CAST CONCATENATION DYNAMIC_UPDATE_SLICE
        EQUAL GATHER NOT_EQUAL PAD RESHAPE REVERSE_V2 SELECT SELECT_V2 SLICE TRANSPOSE""",
    "BOOL": "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY",
}

_NEWEST_VERSIONS = {
    kind: version
    for version, names in {
        1: "SELECT SELECT_V2 TOPK_V2",
        2: "AVERAGE_POOL_2D MAX_POOL_2D QUANTIZE RELU RELU6 STRIDED_SLICE",
        3: "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV",
        6: "CONV_2D DEPTHWISE_CONV_2D",
    }.items()
    for kind in kinds_named(names)
}
_UNREADABLE_TYPES = (DType.INT16, DType.INT64, DType.FLOAT64, DType.COMPLEX64)


def _needs_no_input(op: Op) -> bool:
    return op.kind is not Kind.DEQUANTIZE and all(tensor.is_constant for tensor in op.operands)


def _odd_decoding(op: Op) -> bool:
    is_half = op.input.dtype is DType.FLOAT16
    return op.input.is_constant and (not op.input.is_literal or (op.input.rank < 2 and not is_half))


def _encoded(index: int, *dtypes: DType) -> Callable[[Op], object]:
    """Whether an operand is a constant of these types behind a DEQUANTIZE."""
    return lambda op: (
        (decoder := op.inputs[index].made_by(Kind.DEQUANTIZE))
        and decoder.input.is_constant
        and decoder.input.dtype in dtypes
    )


def _odd_slice(op: Op) -> bool:
    if len(op.ints(1)) != op.input.rank:
        return True
    return any(
        not isinstance(part, slice)
        or part.step < 0
        or any(abs(bound or 0) > size for bound in (part.start, part.stop))
        for part, size in zip(index_of(op), dims.hints(op.input.shape), strict=True)
    )


def _odd_slope(op: Op) -> bool:
    shape, slope = dims.hints(op.input.shape), op.inputs[1].shape
    if len(shape) < 2 or not slope:
        return True
    is_per_channel = op.inputs[1].elements == slope[-1] == shape[-1]
    return not is_per_channel and not (len(slope) >= 3 and shape == (1, *slope[-3:]))


def _broadcasts_matrices(op: Op) -> bool:
    left, right = op.inputs
    if right.is_constant and right.rank == 2:
        return False
    return dims.hints(left.shape[:-2]) != dims.hints(right.shape[:-2])


def _odd_choice(op: Op) -> bool:
    condition, *choices = op.inputs
    is_odd = (t.shape != op.output.shape and not (t.is_constant and t.rank == 0) for t in choices)
    return condition.rank != op.output.rank or any(is_odd)


def _drops_quantized_result(op: Op) -> bool:
    return any(t.quant and t.graph and not (t.is_output or t.readers) for t in op.outputs)


def _repeats_operand(op: Op) -> bool:
    given = [tensor for tensor in op.operands if not tensor.is_constant]
    if len(set(given)) == len(given) or op.kind in (Kind.ADD, Kind.MUL):
        return False
    return op.kind is not Kind.PACK or stacks_in_place(op)


def _has_other_namesake(tensor: Tensor, side: tuple[Tensor, ...]) -> bool:
    namesakes = (other for other in side if other.name == tensor.name)
    return any((t.shape, t.dtype) != (tensor.shape, tensor.dtype) for t in namesakes)


_REPEATED = Ban(
    f"{ARITHMETIC} {_LAYERS} BATCH_MATMUL PACK SELECT SELECT_V2",
    "two operands are one tensor",
    _repeats_operand,
)

_REFUSED = Bans(
    Ban("", "its rank is above 4", rank_above(4)),
    Ban(
        "",
        "there is no kernel for the type of its result",
        lambda op: any(tensor.dtype in _UNREADABLE_TYPES for tensor in op.outputs),
    ),
    Ban("", "its version is too new", lambda op: op.version > _NEWEST_VERSIONS.get(op.kind, 99)),
    Ban("", "its operands are all constant", _needs_no_input),
    Ban("", "its result is empty", lambda op: any(0 in tensor.shape for tensor in op.outputs)),
    Ban("", "it has state", lambda op: any(tensor.is_variable for tensor in op.inputs)),
    Ban(
        f"{_REDUCTIONS} {PADS} RESHAPE TRANSPOSE TILE REVERSE_V2 TOPK_V2 CUMSUM PRELU"
        " RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        "its second operand is computed",
        computed(1),
    ),
    Ban("SLICE STRIDED_SLICE SPLIT_V", "its bounds are computed", computed(1, 2, 3)),
    Ban("SPLIT TRANSPOSE_CONV", "its first operand is computed", computed(0)),
    Ban(f"{_LAYERS} PADV2", "its third operand is computed", computed(2)),
    Ban("TRANSPOSE_CONV", "its bias is computed", computed(3)),
    Ban(f"{_LAYERS} BATCH_MATMUL SLICE", "its data is constant", lambda op: op.input.is_constant),
    Ban(
        f"{PADS} {_REDUCTIONS} GATHER SLICE STRIDED_SLICE", "it has INT64 indices", wide_operand(1)
    ),
    Ban(
        ARITHMETIC,
        "an operand is a computed scalar",
        lambda op: len(ranks := runtime_ranks(op)) == 2 and min(ranks) == 0 < max(ranks),
    ),
    _REPEATED,
    Ban(
        ARITHMETIC,
        "an operand is a single constant truth value",
        lambda op: any(
            t.is_constant and t.dtype is DType.BOOL and t.elements == 1 for t in op.inputs
        ),
    ),
    Ban(
        "DEPTHWISE_CONV_2D",
        "a computed filter has a multiplier",
        lambda op: not is_stored(op.inputs[1]) and op.input.shape[3] != op.output.shape[3],
    ),
    Ban("SLICE", "its result is dynamic", lambda op: not op.output.is_static),
    Ban("ADD_N", "it has not two operands", lambda op: len(op.inputs) != 2),
    Ban("BATCH_MATMUL", "it broadcasts an operand", _broadcasts_matrices),
    Ban("DEQUANTIZE", "its constant is sparse or a quantized vector", _odd_decoding),
    Ban(
        "FULLY_CONNECTED",
        "its weights are behind a DEQUANTIZE",
        _encoded(1, DType.INT8, DType.UINT8),
    ),
    Ban("PRELU", "its slope is behind a DEQUANTIZE", _encoded(1, DType.INT8, DType.UINT8)),
    Ban("GATHER", "its table is behind a DEQUANTIZE", _encoded(0, DType.FLOAT16)),
    Ban("FULLY_CONNECTED", "its weights are UINT8", lambda op: op.inputs[1].dtype is DType.UINT8),
    Ban("GATHER", "its indices are not a vector", lambda op: op.inputs[1].rank != 1),
    Ban("MIRROR_PAD", "it is symmetric", lambda op: op.options["mode"] != "REFLECT"),
    Ban(PADS, "its rank is below 3", lambda op: op.input.rank < 3),
    Ban("ONE_HOT", "its values are computed", computed(1, 2, 3)),
    Ban("ONE_HOT", "its axis is not -1", lambda op: op.options["axis"] != -1),
    Ban("PRELU", "its slope is neither for each channel nor for each element", _odd_slope),
    Ban("RESHAPE", "its result is a scalar", lambda op: op.output.rank == 0),
    Ban("SELECT_V2", "it broadcasts an operand", _odd_choice),
    Ban("SOFTMAX", "its beta is not 1", lambda op: op.options["beta"] != 1),
    Ban("STRIDED_SLICE", "it is not a plain forward slice of each axis", _odd_slice),
    Ban("SPLIT SPLIT_V UNPACK", "a quantized result has no reader", _drops_quantized_result),
    Ban("TRANSPOSE", "its rank is below 2", lambda op: op.input.rank < 2),
)


class Gpu(Device):
    name = "gpu"
    kernels = Kernels(
        _TYPES,
        _REFUSED,
        ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D", "Resampler"),
    )
    faults = Bans(*FAULTS, *FUSIONS, SPOILT)
    neighbourly = Bans(_REPEATED, MISPLACED, *FUSIONS, SPOILT)

    def misread(self, op: Op) -> Refused | None:
        if any(tensor.is_input and tensor.is_output for tensor in op.inputs):
            return Refused(op, "its operand is both an input and an output")
        graph = self.model.main
        ends = [(t, graph.inputs) for t in op.inputs if t.is_input]
        ends += [(t, graph.outputs) for t in op.outputs if t.is_output]
        if not self.model.signatures and any(_has_other_namesake(*end) for end in ends):
            return Refused(op, "its buffer is sized by name, and another tensor has that name")
        return None
