"""TensorFlow Lite Micro, with all of its reference kernels."""

from tflopt.ir import DType, Op, Tensor, dims
from tflopt.ops import spec_of
from tflopt.ops.operands import known_values
from tflopt.targets.device import Device
from tflopt.targets.kernels import (
    Ban,
    Bans,
    Kernels,
    computed,
    has_option,
    rank_above,
    wide_operand,
)
from tflopt.targets.target import Refused

MOST_PARTS = 10
"""How many operands a CONCATENATION may have."""

_TYPES = {
    "FLOAT32": """CEIL COS CUMSUM EXP FLOOR FLOOR_DIV FLOOR_MOD L2_POOL_2D LOG NEG ROUND SIN SQRT
        SQUARE""",
    "FLOAT32 INT8": """ADD_N ARG_MAX ARG_MIN BATCH_TO_SPACE_ND DEPTH_TO_SPACE ELU EMBEDDING_LOOKUP
        GATHER GATHER_ND HARD_SWISH L2_NORMALIZATION LOG_SOFTMAX MIRROR_PAD PRELU REDUCE_MAX
        REDUCE_MIN RESIZE_BILINEAR SPACE_TO_BATCH_ND SPACE_TO_DEPTH""",
    "FLOAT32 INT8 INT16": """ABS AVERAGE_POOL_2D BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D EXPAND_DIMS
        FULLY_CONNECTED LEAKY_RELU LOGISTIC MAX_POOL_2D MEAN RELU RELU6 RESIZE_NEAREST_NEIGHBOR
        RSQRT SELECT_V2 SOFTMAX SUM SVDF TANH TRANSPOSE TRANSPOSE_CONV
        UNIDIRECTIONAL_SEQUENCE_LSTM""",
    "FLOAT32 INT8 INT32": "DIV FILL SQUARED_DIFFERENCE",
    "FLOAT32 INT8 INT16 INT32": "ADD DYNAMIC_UPDATE_SLICE MUL PAD PADV2 SPLIT SPLIT_V SUB UNPACK",
    "FLOAT32 INT8 INT16 INT32 BOOL": "CAST SLICE STRIDED_SLICE",
    "FLOAT32 INT8 INT16 INT32 INT64": "MAXIMUM MINIMUM PACK",
    "FLOAT32 INT8 INT32 INT64": "GREATER GREATER_EQUAL LESS LESS_EQUAL ZEROS_LIKE",
    "FLOAT32 INT8 INT32 INT64 BOOL": "EQUAL NOT_EQUAL",
    "FLOAT32 INT8 INT16 INT32 INT64 BOOL": "CONCATENATION",
    "FLOAT32 INT8 UINT8 INT16 INT32": "QUANTIZE",
    "INT8 UINT8 INT16": "DEQUANTIZE",
    "BOOL": "LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL",
    "*": """ASSIGN_VARIABLE BROADCAST_ARGS BROADCAST_TO CALL_ONCE IF READ_VARIABLE RESHAPE
        REVERSE_V2 SHAPE SQUEEZE VAR_HANDLE WHILE""",
}

_SIGNAL = """Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction
    FilterBankSquareRoot Framer Irfft OverlapAdd PCAN Rfft Stacker Window"""
_CUSTOM = ["CIRCULAR_BUFFER", "TFLite_Detection_PostProcess"]
_CUSTOM += [f"Signal{name}" for name in _SIGNAL.split()]


def _is_hybrid(op: Op) -> bool:
    return spec_of(op).data_of(op)[0].dtype.is_float and not op.inputs[1].dtype.is_float


def _odd_conversion(op: Op) -> bool:
    types = {op.input.dtype, op.output.dtype}
    return DType.UINT8 in types and types != {DType.UINT8, DType.INT8}


def _rescales(op: Op) -> bool:
    return any(tensor.quant != op.output.quant for tensor in spec_of(op).data_of(op))


def _has_computed_size(op: Op) -> bool:
    return not op.output.is_static and any(known_values(t) is None for t in op.inputs[1:])


def _is_stale(tensor: Tensor) -> bool:
    stated = tensor.stored.get("shape")
    return stated is not None and tensor.ranked and tuple(stated) != dims.hints(tensor.shape)


_REFUSED = Bans(
    Ban(
        "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED BATCH_MATMUL SVDF"
        " UNIDIRECTIONAL_SEQUENCE_LSTM",
        "it has quantized weights for float data",
        _is_hybrid,
    ),
    Ban("PRELU STRIDED_SLICE", "its rank is above 4", rank_above(4)),
    Ban(
        "BATCH_MATMUL BROADCAST_TO PAD PADV2 SLICE TRANSPOSE",
        "its rank is above 5",
        rank_above(5),
    ),
    Ban(
        "CONCATENATION ADD SUB MUL DIV MAXIMUM MINIMUM SQUARED_DIFFERENCE",
        "its rank is above 6",
        rank_above(6),
    ),
    Ban(
        "PAD PADV2 TRANSPOSE BROADCAST_TO EXPAND_DIMS RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
        "its second operand is computed",
        computed(1),
    ),
    Ban("STRIDED_SLICE SPLIT_V", "its bounds are computed", computed(1, 2, 3)),
    Ban("SPLIT FILL", "its first operand is computed", computed(0)),
    Ban("GATHER GATHER_ND PAD PADV2 STRIDED_SLICE", "it has INT64 indices", wide_operand(1)),
    Ban(
        "ARG_MAX ARG_MIN CAST",
        "there is no kernel for the type of its result",
        lambda op: op.output.dtype in (DType.INT64, DType.UINT8, DType.FLOAT16),
    ),
    Ban("CONCATENATION", f"it has over {MOST_PARTS} parts", lambda op: len(op.inputs) > MOST_PARTS),
    Ban("CONCATENATION AVERAGE_POOL_2D MAX_POOL_2D", "it changes the scale", _rescales),
    Ban(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "it does not list 24 operands",
        lambda op: len(op.inputs) != 24,
    ),
    Ban("RESHAPE", "it changes the type", lambda op: op.input.dtype is not op.output.dtype),
    Ban("QUANTIZE", "UINT8 converts only to and from INT8", _odd_conversion),
    Ban(
        "STRIDED_SLICE",
        "it does not list each axis",
        lambda op: (
            len(op.ints(1)) != op.input.rank
            or has_option("ellipsis_mask", "new_axis_mask", "offset")(op)
        ),
    ),
)

_MISCOMPUTED = Bans(
    Ban("SLICE", "its result keeps the size that the file states", _has_computed_size),
    Ban(
        "ADD",
        "INT32 sums are not clamped",
        lambda op: op.input.dtype is DType.INT32 and op.activation != "NONE",
    ),
    Ban("RELU6", "its result keeps the operand's scale", _rescales),
    Ban(
        "DEQUANTIZE",
        "only the first of its scales is used",
        lambda op: op.input.quant and op.input.quant.per_axis,
    ),
)


class Micro(Device):
    name = "micro"
    trades_steps_for_speed = False
    kernels = Kernels(_TYPES, _REFUSED, _CUSTOM)
    faults = _MISCOMPUTED

    def misread(self, op: Op) -> Refused | None:
        if any(map(_is_stale, op.outputs)):
            return Refused(
                op, "the file states another shape for its result", "--pass infer_shapes"
            )
        return None
