"""The operator table. An operator without a row is pure, and has the shapes that the file gives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tflopt.ir import Array, DType, Kind, Op, Shape
from tflopt.ops import shapes, values
from tflopt.ops.custom import CUSTOM_TABLE, EQUALS, as_builtin, tensorflow_name
from tflopt.ops.slices import sliced_shape
from tflopt.ops.spec import Evaluator, ShapeRule, Spec, Weights

_NO_ACTIVATION = {"activation": "NONE"}
_STRIDES = {"padding": "VALID", "stride_h": 1, "stride_w": 1, **_NO_ACTIVATION}
_DILATIONS = {"dilation_h_factor": 1, "dilation_w_factor": 1}
_BIAS_TYPE = {"quantized_bias_type": "FLOAT32"}  # The schema's way to say "not set".
_RESIZE = {"align_corners": False, "half_pixel_centers": False}
_MASKS = {f"{name}_mask": 0 for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
_TRANSCENDENTAL = 4


def _unary(function: Callable[..., Array] | None = None, **facts: Any) -> Spec:
    return Spec(shapes.same, function and values.applying(function), elementwise=True, **facts)


def _binary(function: Callable[..., Array] | None = None, **facts: Any) -> Spec:
    facts.setdefault("evaluate", function and values.applying(function))
    return Spec(shapes.broadcast, data=None, elementwise=True, **facts)


def _arithmetic(function: Callable[..., Array] | None = None, **facts: Any) -> Spec:
    facts["options"] = _NO_ACTIVATION | facts.get("options", {})
    return _binary(function, fuses_activation=True, **facts)


def _comparison(function: Callable[..., Array], **facts: Any) -> Spec:
    return _binary(function, dtype=DType.BOOL, **facts)


def _reduction(function: Callable[..., Array] | None, **facts: Any) -> Spec:
    evaluate = function and values.reducing(function)
    return Spec(shapes.reduce, evaluate, {"keep_dims": False}, reduces=True, **facts)


def _copy(shape: ShapeRule, evaluate: Evaluator | None = None, **facts: Any) -> Spec:
    return Spec(shape, evaluate, copies=True, **facts)


def _reshape(shape: ShapeRule, **facts: Any) -> Spec:
    return _copy(shape, values.reshaping(shape), reshapes=True, cost=0, **facts)


def _layer(shape: ShapeRule, weights: Weights, options: dict[str, Any], **facts: Any) -> Spec:
    return Spec(shape, options=options, weights=weights, fuses_activation=True, **facts)


_POOL = Spec(shapes.windowed, options=_STRIDES, fuses_activation=True)
_ARG = Spec(shapes.reduce, options={"output_type": "INT32"}, dtype="output_type", reduces=True)
_EFFECT = Spec(side_effects=True)

TABLE: dict[Kind, Spec] = {
    # Elementwise, one operand
    Kind.ABS: _unary(np.abs),
    Kind.CAST: replace(_unary(), evaluate=values.cast),
    Kind.CEIL: _unary(np.ceil),
    Kind.COMPLEX_ABS: _unary(dtype=DType.FLOAT32),
    Kind.COS: _unary(np.cos, cost=_TRANSCENDENTAL),
    Kind.DEQUANTIZE: _unary(dtype=DType.FLOAT32),
    Kind.ELU: _unary(cost=_TRANSCENDENTAL),
    Kind.EXP: _unary(np.exp, cost=_TRANSCENDENTAL),
    Kind.FAKE_QUANT: _unary(),
    Kind.FLOOR: _unary(np.floor),
    Kind.GELU: _unary(options={"approximate": False}, cost=_TRANSCENDENTAL),
    Kind.HARD_SWISH: _unary(),
    Kind.IMAG: _unary(dtype=DType.FLOAT32),
    Kind.LEAKY_RELU: _unary(),
    Kind.LOG: _unary(np.log, cost=_TRANSCENDENTAL),
    Kind.LOGICAL_NOT: _unary(np.logical_not),
    Kind.LOGISTIC: _unary(cost=_TRANSCENDENTAL),
    Kind.NEG: _unary(np.negative),
    Kind.QUANTIZE: _unary(),
    Kind.REAL: _unary(dtype=DType.FLOAT32),
    Kind.RELU: _unary(lambda x: np.maximum(x, 0)),
    Kind.RELU6: _unary(lambda x: np.clip(x, 0, 6)),
    Kind.RELU_0_TO_1: _unary(lambda x: np.clip(x, 0, 1)),
    Kind.RELU_N1_TO_1: _unary(lambda x: np.clip(x, -1, 1)),
    Kind.ROUND: _unary(np.rint),
    Kind.RSQRT: _unary(lambda x: 1 / np.sqrt(x)),
    Kind.SIGN: _unary(np.sign),
    Kind.SIN: _unary(np.sin, cost=_TRANSCENDENTAL),
    Kind.SQRT: _unary(np.sqrt),
    Kind.SQUARE: _unary(np.square),
    Kind.TANH: _unary(np.tanh, cost=_TRANSCENDENTAL),
    Kind.ZEROS_LIKE: _unary(np.zeros_like),
    # Elementwise, broadcasting
    Kind.ADD: _arithmetic(np.add, commutative=True, options={"pot_scale_int16": False}),
    Kind.SUB: _arithmetic(np.subtract, options={"pot_scale_int16": False}),
    Kind.MUL: _arithmetic(np.multiply, commutative=True),
    Kind.DIV: _arithmetic(evaluate=values.dividing(values.divide)),
    Kind.ADD_N: _binary(lambda *terms: sum(terms[1:], terms[0])),
    Kind.ATAN2: _binary(np.arctan2, cost=_TRANSCENDENTAL),
    Kind.BITWISE_XOR: _binary(np.bitwise_xor, commutative=True),
    Kind.FLOOR_DIV: _binary(evaluate=values.dividing(values.floor_divide)),
    Kind.FLOOR_MOD: _binary(evaluate=values.dividing(np.mod)),
    Kind.LOGICAL_AND: _binary(np.logical_and, commutative=True),
    Kind.LOGICAL_OR: _binary(np.logical_or, commutative=True),
    Kind.MAXIMUM: _binary(np.maximum, commutative=True, copies=True),
    Kind.MINIMUM: _binary(np.minimum, commutative=True, copies=True),
    Kind.POW: _binary(np.power, cost=_TRANSCENDENTAL),
    Kind.PRELU: _binary(lambda x, slope: np.where(x >= 0, x, x * slope)),
    Kind.RIGHT_SHIFT: _binary(),
    Kind.SQUARED_DIFFERENCE: _binary(lambda a, b: np.square(a - b), commutative=True),
    Kind.EQUAL: _comparison(np.equal, commutative=True),
    Kind.NOT_EQUAL: _comparison(np.not_equal, commutative=True),
    Kind.GREATER: _comparison(np.greater),
    Kind.GREATER_EQUAL: _comparison(np.greater_equal),
    Kind.LESS: _comparison(np.less),
    Kind.LESS_EQUAL: _comparison(np.less_equal),
    Kind.SELECT_V2: replace(_binary(np.where, copies=True), data=(1, 2)),
    # Not elementwise: a condition of rank 1 selects along the first axis.
    Kind.SELECT: _copy(shapes.select, data=(1, 2)),
    # Reductions
    Kind.MEAN: _reduction(None),
    Kind.SUM: _reduction(np.sum),
    Kind.REDUCE_PROD: _reduction(np.prod),
    Kind.REDUCE_MAX: _reduction(np.max, copies=True),
    Kind.REDUCE_MIN: _reduction(np.min, copies=True),
    Kind.REDUCE_ALL: _reduction(np.all),
    Kind.REDUCE_ANY: _reduction(np.any),
    Kind.ARG_MAX: _ARG,
    Kind.ARG_MIN: _ARG,
    # Data movement
    Kind.RESHAPE: _reshape(shapes.reshape, options={"new_shape": None}),
    Kind.SQUEEZE: _reshape(shapes.squeeze, options={"squeeze_dims": None}),
    Kind.EXPAND_DIMS: _reshape(shapes.expand_dims),
    Kind.TRANSPOSE: _copy(shapes.transpose, values.transpose),
    Kind.SLICE: _copy(sliced_shape, values.sliced, trusts_file=True),
    Kind.STRIDED_SLICE: _copy(sliced_shape, values.sliced, options=_MASKS | {"offset": False}),
    Kind.CONCATENATION: _copy(
        shapes.concatenation, values.concatenation, data=None, options=_NO_ACTIVATION
    ),
    Kind.PACK: _copy(shapes.pack, values.pack, data=None, options={"axis": 0}),
    Kind.UNPACK: _copy(shapes.unpack, values.unpack, options={"axis": 0}),
    Kind.SPLIT: _copy(shapes.split, values.splitting(shapes.split, 1), data=(1,)),
    Kind.SPLIT_V: _copy(shapes.split_v, values.splitting(shapes.split_v, 0)),
    Kind.GATHER: _copy(shapes.gather, values.gather, options={"axis": 0, "batch_dims": 0}),
    Kind.GATHER_ND: _copy(shapes.gather_nd),
    Kind.EMBEDDING_LOOKUP: Spec(shapes.embedding_lookup, data=(1,)),
    Kind.PAD: _copy(shapes.pad, values.pad),
    Kind.PADV2: _copy(shapes.pad, values.pad, data=(0, 2)),
    Kind.MIRROR_PAD: _copy(shapes.pad, options={"mode": "REFLECT"}),
    Kind.TILE: _copy(shapes.tile, values.tile),
    Kind.BROADCAST_TO: _copy(shapes.given_by_second, values.broadcast_to),
    Kind.FILL: _copy(shapes.given_by_first, values.fill, data=(1,)),
    Kind.REVERSE_V2: _copy(shapes.same, values.reverse),
    Kind.REVERSE_SEQUENCE: _copy(shapes.same),
    Kind.DEPTH_TO_SPACE: _copy(shapes.depth_to_space),
    Kind.SPACE_TO_DEPTH: _copy(shapes.space_to_depth),
    Kind.SPACE_TO_BATCH_ND: _copy(shapes.space_to_batch),
    Kind.BATCH_TO_SPACE_ND: _copy(shapes.batch_to_space),
    Kind.RESIZE_NEAREST_NEIGHBOR: _copy(shapes.resize, options=_RESIZE),
    Kind.DYNAMIC_UPDATE_SLICE: _copy(shapes.same, data=(0, 1)),
    Kind.DENSIFY: _copy(shapes.same),
    Kind.SCATTER_ND: Spec(shapes.given_by_third, data=(1,)),
    Kind.SPARSE_TO_DENSE: Spec(shapes.given_by_second, data=(2, 3)),
    Kind.ONE_HOT: Spec(shapes.one_hot, data=(2, 3), options={"axis": -1}),
    # Layers
    Kind.CONV_2D: _layer(shapes.windowed, Weights(1, 2, 0), _STRIDES | _DILATIONS | _BIAS_TYPE),
    Kind.DEPTHWISE_CONV_2D: _layer(
        shapes.windowed, Weights(1, 2, 3), _STRIDES | _DILATIONS | {"depth_multiplier": 1}
    ),
    Kind.TRANSPOSE_CONV: _layer(
        shapes.transpose_conv, Weights(1, 3, 0), _STRIDES | _BIAS_TYPE, data=(2,)
    ),
    Kind.FULLY_CONNECTED: _layer(
        shapes.fully_connected,
        Weights(1, 2, 0),
        {"weights_format": "DEFAULT", "keep_num_dims": False, "asymmetric_quantize_inputs": False}
        | _NO_ACTIVATION
        | _BIAS_TYPE,
    ),
    Kind.BATCH_MATMUL: Spec(
        shapes.batch_matmul,
        options={"adj_x": False, "adj_y": False, "asymmetric_quantize_inputs": False},
        data=None,
    ),
    Kind.MAX_POOL_2D: replace(_POOL, copies=True),
    Kind.AVERAGE_POOL_2D: _POOL,
    Kind.L2_POOL_2D: _POOL,
    Kind.RESIZE_BILINEAR: Spec(shapes.resize, options=_RESIZE),
    Kind.SOFTMAX: Spec(shapes.same, options={"beta": 1.0}, cost=_TRANSCENDENTAL),
    Kind.LOG_SOFTMAX: Spec(shapes.same, cost=_TRANSCENDENTAL),
    Kind.L2_NORMALIZATION: Spec(shapes.same, options=_NO_ACTIVATION),
    Kind.LOCAL_RESPONSE_NORMALIZATION: Spec(shapes.same),
    Kind.CUMSUM: Spec(shapes.same, options={"exclusive": False, "reverse": False}),
    Kind.TOPK_V2: Spec(shapes.top_k, trusts_file=True),
    Kind.UNIDIRECTIONAL_SEQUENCE_LSTM: Spec(shapes.sequence_lstm),
    # Circle's own
    Kind.INSTANCE_NORM: Spec(shapes.same, options=_NO_ACTIVATION, cost=5, circle_only=True),
    Kind.RMS_NORM: Spec(shapes.same, cost=3, circle_only=True),
    Kind.ROPE: Spec(shapes.same, options={"mode": "GPT_NEOX"}, data=None, cost=3, circle_only=True),
    # Shapes
    Kind.SHAPE: Spec(shapes.shape, options={"out_type": "INT32"}, dtype="out_type", cost=0),
    Kind.RANK: Spec(shapes.scalar, dtype=DType.INT32, cost=0),
    Kind.BROADCAST_ARGS: Spec(shapes.broadcast_args, data=None),
    Kind.RANGE: Spec(shapes.number_range, data=None),
    Kind.WHERE: Spec(shapes.data_dependent, dtype=DType.INT64),
    Kind.UNIQUE: Spec(shapes.data_dependent),
    Kind.SEGMENT_SUM: Spec(shapes.data_dependent),
    Kind.SKIP_GRAM: Spec(shapes.data_dependent),
    Kind.NON_MAX_SUPPRESSION_V4: Spec(shapes.data_dependent),
    Kind.NON_MAX_SUPPRESSION_V5: Spec(shapes.data_dependent),
    # Side effects. Users of resources and of variable tensors are found by their operands.
    Kind.CUSTOM: _EFFECT,
    Kind.CALL_ONCE: _EFFECT,
    Kind.DELEGATE: _EFFECT,
    Kind.RUN_MODEL: _EFFECT,
    Kind.ATTENTION: _EFFECT,
    Kind.MULTINOMIAL: _EFFECT,
    Kind.RANDOM_STANDARD_NORMAL: _EFFECT,
    Kind.RANDOM_UNIFORM: _EFFECT,
    Kind.STABLEHLO_CUSTOM_CALL: _EFFECT,
    Kind.VAR_HANDLE: _EFFECT,
    Kind.READ_VARIABLE: _EFFECT,
    Kind.ASSIGN_VARIABLE: _EFFECT,
    Kind.HASHTABLE: _EFFECT,
    Kind.HASHTABLE_FIND: _EFFECT,
    Kind.HASHTABLE_IMPORT: _EFFECT,
    Kind.HASHTABLE_SIZE: _EFFECT,
}


def _shape_of_equal(op: Op) -> Sequence[Shape]:
    twin = as_builtin(op)
    spec = TABLE[twin.kind]
    assert spec.shape
    return spec.shape(replace(twin, options={**spec.options, **twin.options}))


_CUSTOM = dict.fromkeys(EQUALS, Spec(_shape_of_equal, data=None)) | CUSTOM_TABLE
_UNLISTED = Spec()


def spec_of(op: Op) -> Spec:
    if op.kind is Kind.CUSTOM:
        return _CUSTOM.get(tensorflow_name(op), _EFFECT)
    return TABLE.get(op.kind, _UNLISTED)


def kinds_where(test: Callable[[Spec], object]) -> tuple[Kind, ...]:
    return tuple(kind for kind, spec in TABLE.items() if test(spec))
