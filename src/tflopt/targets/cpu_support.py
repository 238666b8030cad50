"""What LiteRT's XNNPACK delegate takes. The rest falls back to the built-in kernels."""

from tflopt.ir import DType, Kind, Op, Tensor
from tflopt.ops import spec_of
from tflopt.ops.hybrid import is_hybrid
from tflopt.ops.windows import windows_of

MOST_CONCATENATED = 5
_MOST_SPLITS = 4
_HIGHEST_RANK = 6

_FLOAT_ONLY = {
    Kind.ABS, Kind.AVERAGE_POOL_2D, Kind.BATCH_MATMUL, Kind.CEIL, Kind.COS, Kind.DIV, Kind.EXP,
    Kind.FLOOR, Kind.GELU, Kind.HARD_SWISH, Kind.LOG, Kind.MAXIMUM, Kind.MINIMUM, Kind.NEG,
    Kind.PRELU, Kind.RELU, Kind.RELU6, Kind.RELU_N1_TO_1, Kind.ROUND, Kind.RSQRT, Kind.SIN,
    Kind.SOFTMAX, Kind.SQRT, Kind.SQUARE, Kind.SQUARED_DIFFERENCE,
}  # fmt: skip
_ALSO_EIGHT_BIT = {
    Kind.ADD, Kind.CONCATENATION, Kind.CONV_2D, Kind.DEPTH_TO_SPACE, Kind.DEPTHWISE_CONV_2D,
    Kind.DEQUANTIZE, Kind.ELU, Kind.FULLY_CONNECTED, Kind.LEAKY_RELU, Kind.LOGISTIC,
    Kind.MAX_POOL_2D, Kind.MEAN, Kind.MUL, Kind.PAD, Kind.QUANTIZE, Kind.REDUCE_MAX,
    Kind.REDUCE_MIN, Kind.RESHAPE, Kind.RESIZE_BILINEAR, Kind.SLICE, Kind.SPACE_TO_DEPTH,
    Kind.SPLIT, Kind.STRIDED_SLICE, Kind.SUB, Kind.SUM, Kind.TANH, Kind.TRANSPOSE,
    Kind.TRANSPOSE_CONV,
}  # fmt: skip
_VARIABLES = {Kind.VAR_HANDLE, Kind.READ_VARIABLE, Kind.ASSIGN_VARIABLE}
_ATTENTION = "odml.scaled_dot_product_attention"
_BY_NAME = {_ATTENTION, "Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"}


def is_eight_bit(tensor: Tensor) -> bool:
    return tensor.dtype in (DType.INT8, DType.UINT8) and tensor.quant is not None


def fallback_reason(op: Op) -> str | None:
    if op.kind in _VARIABLES or (op.custom_code or op.options.get("name")) in _BY_NAME:
        return None
    if op.outputs and _is_known_at_load(op.output):
        return None  # Weights are decoded once, at load.
    if op.kind not in _FLOAT_ONLY and op.kind not in _ALSO_EIGHT_BIT:
        return "XNNPACK has no such operator"
    data = spec_of(op).data_of(op)
    for tensor in (*data, *op.outputs):
        is_float = tensor.dtype in (DType.FLOAT32, DType.FLOAT16)
        is_quantized = op.kind in _ALSO_EIGHT_BIT and is_eight_bit(tensor)
        if not (is_float or is_quantized or _is_matrix_of_weights(op, tensor)):
            return f"XNNPACK does not take it in {tensor.dtype}"
        if tensor.rank > _HIGHEST_RANK:
            return f"XNNPACK takes no rank above {_HIGHEST_RANK}"
    fixed = op.inputs[1:] if op.kind is Kind.PRELU else [t for t in op.operands if t not in data]
    if not all(map(_is_known_at_load, fixed)):
        return "XNNPACK needs its weights, shapes and axes to be constants"
    return _unmet_condition(op)


def _is_known_at_load(tensor: Tensor) -> bool:
    decoder = tensor.made_by(Kind.DEQUANTIZE)
    is_decodable = not decoder or decoder.input.dtype in (DType.INT8, DType.FLOAT16)
    return tensor.is_constant and is_decodable


def _is_matrix_of_weights(op: Op, tensor: Tensor) -> bool:
    is_right_side = op.kind is Kind.BATCH_MATMUL and tensor is op.inputs[1]
    return is_right_side and op.input.dtype.is_float and tensor.dtype is DType.INT8


def _unmet_condition(op: Op) -> str | None:
    match op.kind:
        case Kind.CONCATENATION if not 2 <= len(op.inputs) <= MOST_CONCATENATED:
            return f"XNNPACK takes 2 to {MOST_CONCATENATED} inputs"
        case Kind.SPLIT if not 2 <= len(op.outputs) <= _MOST_SPLITS:
            return f"XNNPACK takes 2 to {_MOST_SPLITS} outputs"
        case Kind.STRIDED_SLICE if not _is_plain_slice(op):
            return "XNNPACK takes only a range of each axis, in steps of 1"
        case Kind.SOFTMAX if op.options["beta"] != 1:
            return "XNNPACK takes only a beta of 1"
        case Kind.DEPTHWISE_CONV_2D if is_hybrid(op):
            return "XNNPACK has no hybrid depthwise kernel"
        case Kind.PAD if op.inputs[1].dtype is not DType.INT32:
            return "XNNPACK takes only int32 paddings"
        case Kind.QUANTIZE if op.input.quant and op.input.dtype is not op.output.dtype:
            return "XNNPACK does not convert between int8 and uint8"
        case Kind.AVERAGE_POOL_2D | Kind.MAX_POOL_2D if _skips_positions(op):
            return "XNNPACK takes no stride beyond the window"
        case Kind.TRANSPOSE_CONV if op.options["padding"] == "SAME" and _skips_positions(op):
            return "XNNPACK takes no stride beyond the window"
    return None


def _skips_positions(op: Op) -> bool:
    return op.is_plain and any(window.stride > window.size for window in windows_of(op))


def _is_plain_slice(op: Op) -> bool:
    if any(op.options[f"{mask}_mask"] for mask in ("ellipsis", "new_axis", "shrink_axis")):
        return False
    steps = op.inputs[3].constant
    return steps is not None and steps.stored.tolist() == [1] * op.input.rank
