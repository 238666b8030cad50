"""TensorFlow's operators whose meaning is known, as Flex or as plain custom operators."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tflopt.errors import Refusal
from tflopt.ir import Constant, DType, Kind, Op, Shape, Tensor
from tflopt.ops import shapes
from tflopt.ops.attributes import FLEX, attributes
from tflopt.ops.spec import Spec

# Any other plain name may be an application's own operator, whatever TensorFlow means by it.
_PLAIN_NAMES = {
    "AddV2", "BatchMatMulV2", "BroadcastTo", "Erf", "MatMul", "MaxPoolWithArgmax", "SplitV",
}  # fmt: skip

_FLOAT = (DType.FLOAT32,)
_NARROW = (*_FLOAT, DType.INT32)
_NUMBERS = (*_NARROW, DType.INT64)
_BOOL = (DType.BOOL,)
_ANY = _NUMBERS + _BOOL


class Equal(NamedTuple):
    """The built-in operator that does the same, and how far its kernel goes."""

    kind: Kind
    types: tuple[DType, ...] = _FLOAT
    """Of the data."""
    indices: tuple[int, ...] = ()
    """The operands that the kernel takes only as INT32."""
    copied: Mapping[str, Any] = {}
    """The attributes that are options of the same name, with TensorFlow's defaults."""
    adapt: Callable[[Op], Op] = lambda op: op
    """Makes up for any other difference."""
    max_rank: int = 5


def tensorflow_name(op: Op) -> str:
    """Its name in TensorFlow, or "" if it is not one of TensorFlow's."""
    code = op.custom_code
    return code.removeprefix(FLEX) if code.startswith(FLEX) or code in _PLAIN_NAMES else ""


def as_builtin(op: Op, equal: Equal | None = None) -> Op:
    """An operator of no graph that makes the same tensors."""
    equal, given = equal or EQUALS[tensorflow_name(op)], attributes(op)
    if given.get("data_format", "NHWC") != "NHWC":
        raise Refusal("built-in kernels have their channels last")
    inputs = tuple(_as_int32(t) if i in equal.indices else t for i, t in enumerate(op.inputs))
    options = {name: given.get(name, default) for name, default in equal.copied.items()}
    return equal.adapt(Op(equal.kind, inputs, op.outputs, options))


def _as_int32(tensor: Tensor) -> Tensor:
    if tensor.dtype is DType.INT32:
        return tensor
    return Tensor.holding(Constant.of(tensor.require_constant().stored, DType.INT32))


def _setting(**derive: Callable[[Op], Any]) -> Callable[[Op], Op]:
    return lambda op: replace(op, options={**op.options, **{k: f(op) for k, f in derive.items()}})


def _axis_as_option(op: Op) -> Op:
    return replace(op, inputs=op.inputs[:-1], options={**op.options, "axis": op.ints(-1)[0]})


def _pooling(op: Op) -> Op:
    size, strides, padding = (op.options[name] for name in _WINDOW)
    if padding not in ("SAME", "VALID") or not all(map(_is_spatial, (size, strides))):
        raise Refusal("built-in kernels pool over height and width only, with SAME or VALID")
    window = {"filter_height": size[1], "filter_width": size[2], "padding": padding}
    return replace(op, options={**window, "stride_h": strides[1], "stride_w": strides[2]})


def _is_spatial(sizes: object) -> bool:
    return isinstance(sizes, tuple) and len(sizes) == 4 and sizes[0] == sizes[3] == 1 <= min(sizes)


def _same_names(types: tuple[DType, ...], **kinds: Kind) -> dict[str, Equal]:
    return {name: Equal(kind, types) for name, kind in kinds.items()}


def _reduction(kind: Kind, types: tuple[DType, ...]) -> Equal:
    return Equal(kind, types, (1,), {"keep_dims": False})


_WINDOW = dict.fromkeys(("ksize", "strides", "padding"))
_MASKS = {f"{name}_mask": 0 for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
_COUNTED = _setting(num_splits=lambda op: len(op.outputs))
_TYPED = _setting(output_type=lambda op: op.output.dtype.value)
_BATCH_MATMUL = Equal(Kind.BATCH_MATMUL, copied={"adj_x": False, "adj_y": False})

EQUALS: dict[str, Equal] = {
    **_same_names(
        _FLOAT, Ceil=Kind.CEIL, Cos=Kind.COS, Elu=Kind.ELU, Exp=Kind.EXP, Floor=Kind.FLOOR,
        Log=Kind.LOG, Relu=Kind.RELU, Relu6=Kind.RELU6, Rint=Kind.ROUND, Round=Kind.ROUND,
        Rsqrt=Kind.RSQRT, Sigmoid=Kind.LOGISTIC, Sin=Kind.SIN, Sqrt=Kind.SQRT, Square=Kind.SQUARE,
        Tanh=Kind.TANH, Softmax=Kind.SOFTMAX, LogSoftmax=Kind.LOG_SOFTMAX, Pow=Kind.POW,
        RealDiv=Kind.DIV,
    ),
    **_same_names(
        _NARROW, Abs=Kind.ABS, Sign=Kind.SIGN, AddN=Kind.ADD_N, Div=Kind.DIV,
        FloorDiv=Kind.FLOOR_DIV, SquaredDifference=Kind.SQUARED_DIFFERENCE,
    ),
    **_same_names(
        _NUMBERS, Add=Kind.ADD, AddV2=Kind.ADD, BiasAdd=Kind.ADD, Sub=Kind.SUB, Mul=Kind.MUL,
        Neg=Kind.NEG, FloorMod=Kind.FLOOR_MOD, Maximum=Kind.MAXIMUM, Minimum=Kind.MINIMUM,
        ZerosLike=Kind.ZEROS_LIKE, GatherNd=Kind.GATHER_ND,
    ),
    **_same_names(
        _ANY, Cast=Kind.CAST, BroadcastTo=Kind.BROADCAST_TO, Fill=Kind.FILL, Tile=Kind.TILE,
        Slice=Kind.SLICE, SelectV2=Kind.SELECT_V2,
    ),
    **{
        name: Equal(kind, _NUMBERS, max_rank=4)
        for name, kind in {
            "Equal": Kind.EQUAL, "NotEqual": Kind.NOT_EQUAL, "Less": Kind.LESS,
            "LessEqual": Kind.LESS_EQUAL, "Greater": Kind.GREATER,
            "GreaterEqual": Kind.GREATER_EQUAL,
        }.items()
    },
    "LogicalAnd": Equal(Kind.LOGICAL_AND, _BOOL, max_rank=4),
    "LogicalOr": Equal(Kind.LOGICAL_OR, _BOOL, max_rank=4),
    "LogicalNot": Equal(Kind.LOGICAL_NOT, _BOOL),
    "LeakyRelu": Equal(Kind.LEAKY_RELU, copied={"alpha": 0.2}),
    "Sum": _reduction(Kind.SUM, _NUMBERS),
    "Prod": _reduction(Kind.REDUCE_PROD, _NUMBERS),
    "Max": _reduction(Kind.REDUCE_MAX, _NUMBERS),
    "Min": _reduction(Kind.REDUCE_MIN, _NUMBERS),
    "Mean": _reduction(Kind.MEAN, _FLOAT),
    "All": _reduction(Kind.REDUCE_ALL, _BOOL),
    "Any": _reduction(Kind.REDUCE_ANY, _BOOL),
    "ArgMax": Equal(Kind.ARG_MAX, _NARROW, adapt=_TYPED),
    "ArgMin": Equal(Kind.ARG_MIN, _NARROW, adapt=_TYPED),
    "Cumsum": Equal(Kind.CUMSUM, _NUMBERS, (1,), {"exclusive": False, "reverse": False}),
    "Shape": Equal(Kind.SHAPE, _ANY, adapt=_setting(out_type=lambda op: op.output.dtype.value)),
    "Range": Equal(Kind.RANGE, (DType.INT32, DType.INT64)),
    "Reshape": Equal(Kind.RESHAPE, _ANY, (1,), max_rank=8),
    "ExpandDims": Equal(Kind.EXPAND_DIMS, _ANY, (1,), max_rank=8),
    "Squeeze": Equal(Kind.SQUEEZE, _ANY, copied={"squeeze_dims": None}, max_rank=8),
    "Transpose": Equal(Kind.TRANSPOSE, _ANY, (1,), max_rank=6),
    "StridedSlice": Equal(Kind.STRIDED_SLICE, _ANY, (1, 2, 3), _MASKS),
    "ConcatV2": Equal(Kind.CONCATENATION, _ANY, adapt=_axis_as_option),
    "GatherV2": Equal(Kind.GATHER, _ANY, copied={"batch_dims": 0}, adapt=_axis_as_option),
    "Pack": Equal(
        Kind.PACK, _NUMBERS, (), {"axis": 0}, _setting(values_count=lambda op: len(op.inputs))
    ),
    "Unpack": Equal(
        Kind.UNPACK, _NARROW, (), {"axis": 0}, _setting(num=lambda op: len(op.outputs))
    ),
    "Split": Equal(Kind.SPLIT, _NARROW, adapt=_COUNTED, max_rank=4),
    "SplitV": Equal(Kind.SPLIT_V, _NUMBERS, (1, 2), adapt=_COUNTED, max_rank=4),
    "Pad": Equal(Kind.PAD, _NUMBERS, (1,)),
    "PadV2": Equal(Kind.PADV2, _NUMBERS, (1,)),
    "MirrorPad": Equal(Kind.MIRROR_PAD, _NUMBERS, (1,), {"mode": "REFLECT"}),
    "ScatterNd": Equal(Kind.SCATTER_ND, _NUMBERS, (0, 2)),
    "DepthToSpace": Equal(Kind.DEPTH_TO_SPACE, _NUMBERS, copied={"block_size": 0}),
    "SpaceToDepth": Equal(Kind.SPACE_TO_DEPTH, _NUMBERS, copied={"block_size": 0}),
    "MaxPool": Equal(Kind.MAX_POOL_2D, copied=_WINDOW, adapt=_pooling),
    "AvgPool": Equal(Kind.AVERAGE_POOL_2D, copied=_WINDOW, adapt=_pooling),
    **dict.fromkeys(("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), _BATCH_MATMUL),
}  # fmt: skip


def _matmul_shape(op: Op) -> list[Shape]:
    (left, right), given = (tensor.shape for tensor in op.inputs), attributes(op)
    return [(left[bool(given.get("transpose_a"))], right[not given.get("transpose_b")])]


CUSTOM_TABLE: dict[str, Spec] = {
    "Erf": Spec(shapes.same, elementwise=True, cost=4),
    "MatMul": Spec(_matmul_shape, data=None),
    "MaxPoolWithArgmax": Spec(lambda op: shapes.windowed(as_builtin(op, EQUALS["MaxPool"])) * 2),
}
"""Those that no single built-in operator equals."""
