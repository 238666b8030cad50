"""The version that an operator needs. Runtimes accept one that is too low, so no run shows it."""

from collections.abc import Callable

from tflopt.ir import DType, Kind, Op, dims
from tflopt.ops.table import spec_of

_F8 = (DType.FLOAT8_E4M3FN, DType.FLOAT8_E5M2)
_F16, _F32, _F64, _BF16 = DType.FLOAT16, DType.FLOAT32, DType.FLOAT64, DType.BFLOAT16
_I2, _I4, _I8, _I16 = DType.INT2, DType.INT4, DType.INT8, DType.INT16
_I32, _I64, _BOOL, _STR = DType.INT32, DType.INT64, DType.BOOL, DType.STRING
_U4, _U8, _U16, _U32 = DType.UINT4, DType.UINT8, DType.UINT16, DType.UINT32


def _f8(version: int) -> dict[DType, int]:
    return dict.fromkeys(_F8, version)


def _each(kinds: tuple[Kind, ...], versions: dict[DType, int]) -> dict[Kind, dict[DType, int]]:
    return dict.fromkeys(kinds, versions)


# By the type of the first data operand.
_BY_TYPE: dict[Kind, dict[DType, int]] = {
    **_each(
        (
            Kind.DEPTH_TO_SPACE, Kind.SPACE_TO_DEPTH, Kind.SUM, Kind.LOG_SOFTMAX, Kind.GREATER,
            Kind.LESS_EQUAL, Kind.SQUARED_DIFFERENCE, Kind.L2_NORMALIZATION, Kind.SELECT,
        ),
        {_I8: 2},
    ),
    **_each(
        (
            Kind.AVERAGE_POOL_2D, Kind.MAX_POOL_2D, Kind.TANH, Kind.LOGISTIC, Kind.MEAN,
            Kind.MIRROR_PAD, Kind.REDUCE_MAX, Kind.REDUCE_MIN, Kind.RELU6, Kind.RSQRT, Kind.LESS,
            Kind.GREATER_EQUAL, Kind.TOPK_V2, Kind.BATCH_MATMUL,
        ),
        {_I8: 2, _I16: 3},
    ),
    **_each(
        (
            Kind.MAXIMUM, Kind.MINIMUM, Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR,
            Kind.SPACE_TO_BATCH_ND, Kind.BATCH_TO_SPACE_ND,
        ),
        {_I8: 2, _I16: 4},
    ),
    **_each((Kind.EXP, Kind.LOG, Kind.SQRT, Kind.REDUCE_PROD, Kind.FLOOR_MOD), {_I8: 2, _I16: 2}),
    **_each((Kind.ARG_MAX, Kind.ARG_MIN), {_I8: 2, _BOOL: 3}),
    **_each((Kind.PAD, Kind.PADV2), {_I8: 2, _I16: 3, _BOOL: 5, **_f8(6)}),
    **_each((Kind.SIN, Kind.COS), {_F16: 2}),
    Kind.ABS: {_I8: 2, _U8: 2, _I16: 3, _I32: 5},
    Kind.ADD: {_I8: 2, _I64: 4, _F16: 6},
    Kind.BROADCAST_TO: {_I8: 3, _I16: 3, **_f8(4)},
    Kind.CONCATENATION: {_I8: 2, _I16: 3, _U32: 4, _I4: 5, _F16: 6, **_f8(7)},
    Kind.DEQUANTIZE: {_I8: 2, _I16: 3, _F16: 3, _I4: 6, _I2: 7, _U4: 8, **_f8(9)},
    Kind.DYNAMIC_UPDATE_SLICE: {_F16: 3, _I16: 4, _I4: 5, _BF16: 6},
    Kind.EQUAL: {_I8: 2, _STR: 3, _I16: 5},
    Kind.FILL: {_BOOL: 2, _STR: 2, _I8: 3, _I16: 3, _F16: 4, **_f8(5)},
    Kind.FLOOR_DIV: {_F32: 2, _I8: 3, _I16: 3},
    Kind.GATHER: {_I8: 2, _BOOL: 3, _I16: 4, _I4: 7, **_f8(8)},
    Kind.GATHER_ND: {_STR: 2, _I16: 3, _BOOL: 5, **_f8(6)},
    Kind.GELU: {_I8: 2, _U8: 2, _F16: 3},
    Kind.LEAKY_RELU: {_I16: 2},
    Kind.MUL: {_I8: 2, _I16: 4, _I64: 5, DType.COMPLEX64: 6, _U32: 7, _F16: 8},
    Kind.NOT_EQUAL: {_I8: 2, _STR: 3, _I16: 4},
    Kind.PACK: {_I8: 2, _I16: 3, _U32: 4, **_f8(5)},
    Kind.RANGE: {_I64: 2},
    Kind.RELU: {_I8: 2, _U8: 2, _I16: 3},
    Kind.REVERSE_V2: {_BOOL: 2, _I8: 3, **_f8(4)},
    Kind.SELECT_V2: {_U32: 2},
    Kind.SIGN: {_I32: 2},
    Kind.SLICE: {_I8: 2, _STR: 3, _I16: 4, _U32: 6, _I4: 7, _F16: 8},
    Kind.SOFTMAX: {_I8: 2, _I16: 3, _F16: 4},
    Kind.SPARSE_TO_DENSE: {_I64: 2, _I8: 3, _U8: 3},
    Kind.SPLIT: {_I8: 2, _I32: 3, _I16: 4, **_f8(5)},
    Kind.SPLIT_V: {_I8: 2, **_f8(3)},
    Kind.SQUEEZE: {_STR: 2},
    Kind.STRIDED_SLICE: {_I8: 2, _BOOL: 3, _STR: 5, _U32: 7},
    Kind.SUB: {_I8: 2, _I64: 4},
    Kind.TILE: {_STR: 2, _I8: 3},
    Kind.TRANSPOSE: {_I8: 2, _BOOL: 3, _I16: 5, _I4: 7, _BF16: 8, _F16: 9},
    Kind.UNPACK: {_I8: 2, _U8: 2, _BOOL: 3, _I16: 4, _F16: 5, _BF16: 5, **_f8(6)},
}  # fmt: skip

# By the type of the operand or of the result.
_CONVERSIONS: dict[Kind, dict[DType, int]] = {
    Kind.CAST: {_U32: 2, _I8: 3, _U16: 4, _F16: 5, _F64: 5, _I4: 6, _BF16: 7, _I2: 8, _U4: 8}
    | _f8(9),
    Kind.QUANTIZE: {_I16: 2, _I4: 4, _U4: 5},
}

Test = Callable[[Op], object]


def _layer(activations: DType, weights: DType | None = None) -> Test:
    return lambda op: op.output.dtype is activations and weights in (None, op.inputs[1].dtype)


def _option(*names: str) -> Test:
    return lambda op: any(op.options.get(name) for name in names)


def _both(first: Test, second: Test) -> Test:
    return lambda op: first(op) and second(op)


def _per_axis(index: int) -> Test:
    return lambda op: (quant := op.inputs[index].quant) and quant.per_axis


def _rank_above(rank: int) -> Test:
    return lambda op: any(tensor.rank > rank for tensor in op.inputs)


def _operand_type(index: int, dtype: DType) -> Test:
    return lambda op: op.inputs[index].dtype is dtype


def _plain_int16(op: Op) -> bool:
    return op.input.dtype is _I16 and not op.input.quant


def _free_int16_scale(op: Op) -> bool:
    return op.input.dtype is _I16 and not op.options["pot_scale_int16"]


def _bias_type(op: Op) -> bool:
    return op.output.dtype is _I16 and op.options["quantized_bias_type"] != "FLOAT32"


def _grouped(op: Op) -> bool:
    return dims.hints(op.input.shape[-1:]) > dims.hints(op.inputs[1].shape[-1:])


def _dilated(op: Op) -> bool:
    return (op.options["dilation_h_factor"], op.options["dilation_w_factor"]) != (1, 1)


def _large_multiplier(op: Op) -> bool:
    left, right, result = (tensor.quant for tensor in (*op.inputs, op.output))
    return bool(left and right and result and left.scales[0] * right.scales[0] >= result.scales[0])


_HYBRID = _layer(_F32, _I8)
_ASYMMETRIC = _both(_HYBRID, _option("asymmetric_quantize_inputs"))
_WIDE_BROADCAST = _both(_rank_above(4), lambda op: op.inputs[0].shape != op.inputs[1].shape)

# By feature. The highest version that applies counts: its runtime has the earlier features too.
_BY_FEATURE: dict[Kind, dict[int, Test]] = {
    Kind.CONV_2D: {
        2: _HYBRID,
        3: _layer(_I8),
        4: _layer(_I16),
        5: _both(_HYBRID, _per_axis(1)),
        6: _grouped,
        7: _operand_type(1, _I4),
        8: _bias_type,
    },
    Kind.DEPTHWISE_CONV_2D: {
        2: _dilated,
        3: _layer(_I8),
        4: _HYBRID,
        5: _layer(_I16),
        6: _both(_HYBRID, _per_axis(1)),
        7: _operand_type(1, _I4),
    },
    Kind.TRANSPOSE_CONV: {
        2: _operand_type(1, _I8),
        3: lambda op: op.optional(3),
        4: lambda op: op.activation != "NONE",
        5: _bias_type,
    },
    Kind.FULLY_CONNECTED: {
        2: lambda op: op.options["weights_format"] == "SHUFFLED4x16INT8",
        3: _HYBRID,
        4: _layer(_I8),
        5: _option("keep_num_dims"),
        6: lambda op: len(op.inputs) == 2,
        7: _layer(_I16),
        8: lambda op: "sparsity" in op.inputs[1].stored,
        9: _ASYMMETRIC,
        10: _operand_type(1, _I4),
        11: _bias_type,
        12: _both(_HYBRID, _per_axis(1)),
        13: _layer(_I16, _I4),
        14: _operand_type(1, _I2),
    },
    Kind.ABS: {4: _plain_int16},
    Kind.ADD: {3: _free_int16_scale, 5: _plain_int16},
    Kind.SUB: {3: _WIDE_BROADCAST, 5: _free_int16_scale},
    Kind.MUL: {3: _large_multiplier, 7: _plain_int16},
    Kind.DIV: {2: _WIDE_BROADCAST},
    Kind.MAXIMUM: {3: _WIDE_BROADCAST},
    Kind.MINIMUM: {3: _WIDE_BROADCAST},
    Kind.BATCH_MATMUL: {4: _ASYMMETRIC},
    Kind.BATCH_TO_SPACE_ND: {3: lambda op: op.input.rank != 4},
    Kind.SPACE_TO_BATCH_ND: {3: lambda op: op.input.rank != 4},
    Kind.BROADCAST_TO: {2: lambda op: True},  # Runtimes refuse version 1.
    Kind.DEQUANTIZE: {5: _per_axis(0)},
    Kind.QUANTIZE: {3: lambda op: op.output.quant and op.output.quant.per_axis},
    Kind.DYNAMIC_UPDATE_SLICE: {2: _operand_type(2, _I64)},
    Kind.EMBEDDING_LOOKUP: {
        4: lambda op: op.inputs[1].dtype is _I4 or _per_axis(1)(op),
        5: _operand_type(1, _I2),
    },
    Kind.FAKE_QUANT: {2: _option("narrow_range")},
    Kind.GATHER: {5: _option("batch_dims"), 6: _operand_type(1, _I16)},
    Kind.GATHER_ND: {4: _operand_type(1, _I16)},
    Kind.PAD: {4: _rank_above(4)},
    Kind.PADV2: {4: _rank_above(4)},
    Kind.RESIZE_BILINEAR: {3: _option("half_pixel_centers")},
    Kind.RESIZE_NEAREST_NEIGHBOR: {3: _option("half_pixel_centers", "align_corners")},
    Kind.SELECT: {3: _rank_above(4)},
    Kind.SLICE: {5: _rank_above(4)},
    Kind.STRIDED_SLICE: {
        4: _rank_above(4),
        6: _option("ellipsis_mask", "new_axis_mask"),
        8: _option("offset"),
    },
    Kind.TRANSPOSE: {4: _rank_above(4), 6: _rank_above(5), 8: _rank_above(6)},
    Kind.WHERE: {2: lambda op: op.input.dtype is not _BOOL},
}


def required_version(op: Op) -> int:
    versions = [version for version, test in _BY_FEATURE.get(op.kind, {}).items() if test(op)]
    if by_type := _BY_TYPE.get(op.kind):
        versions.append(by_type.get(spec_of(op).data_of(op)[0].dtype, 1))
    if by_type := _CONVERSIONS.get(op.kind):
        versions += [by_type.get(tensor.dtype, 1) for tensor in (op.input, op.output)]
    return max(versions, default=1)


def is_overstated(op: Op) -> bool:
    """Whether its version stands for a feature that the table knows, and that it does not use."""
    tables = (_BY_TYPE.get(op.kind, {}), _CONVERSIONS.get(op.kind, {}))
    known = {*_BY_FEATURE.get(op.kind, {}), *(v for table in tables for v in table.values())}
    is_explained = all(version in known for version in range(2, op.version + 1))
    return op.version > required_version(op) and is_explained
