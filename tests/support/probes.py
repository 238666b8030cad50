"""One-operator models, with which the targets' tables are put to their judges."""

from dataclasses import replace

import numpy as np

from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.ops import kinds_where
from tflopt.recipes import Sketch

K = Kind
TYPES = {
    "float32": (DType.FLOAT32, None),
    "int8": (DType.INT8, Quant(1 / 32, 0)),
    "uint8": (DType.UINT8, Quant(1 / 32, 128)),
    "int16": (DType.INT16, Quant(1 / 8192, 0)),
    "int32": (DType.INT32, None),
    "int64": (DType.INT64, None),
    "bool": (DType.BOOL, None),
}
IMAGE = (1, 4, 6, 4)
_POOL = {"filter_height": 2, "filter_width": 2}
_FIXED_RESULTS = {
    K.LOGISTIC: {DType.INT8: (1 / 256, -128), DType.UINT8: (1 / 256, 0)},
    K.SOFTMAX: {DType.INT8: (1 / 256, -128), DType.UINT8: (1 / 256, 0)},
    K.TANH: {DType.INT8: (1 / 128, 0), DType.UINT8: (1 / 128, 128)},
    K.L2_NORMALIZATION: {DType.INT8: (1 / 128, 0), DType.UINT8: (1 / 128, 128)},
    K.LOG_SOFTMAX: {DType.INT8: (1 / 16, 127), DType.UINT8: (1 / 16, 255)},
}


class Probe(Sketch):
    """Its inputs and results have one type, unless the operator has a type of its own."""

    def __init__(self, type_name):
        super().__init__()
        self.like = TYPES[type_name]

    def x(self, *shape):
        return self.input(shape or IMAGE, self.like)

    def of_type(self, type_name, *shape):
        return self.input(shape, TYPES[type_name])

    def c(self, *shape):
        dtype, quant = self.like
        values = self.random(*shape)
        stored = quant.quantize(values, dtype) if quant else values * (1 if dtype.is_float else 4)
        return Constant(np.asarray(stored, dtype.numpy), dtype, quant)

    def decoded(self, *shape):
        """Per-channel int8 behind a DEQUANTIZE."""
        return replace(self.quantized(self.random(*shape), 0), dequantized=True)

    def result(self, kind):
        dtype, quant = self.like
        if quant and kind in _FIXED_RESULTS:
            return dtype, Quant(*_FIXED_RESULTS[kind].get(dtype, (1 / 32768, 0)))
        return None if kind in kinds_where(lambda spec: spec.dtype) else self.like

    def one(self, kind, *operands, **options):
        return self.op(kind, *operands, **{"like": self.result(kind), **options})

    def weighted(self, kind, x, shape, axis=0, **options):
        """A layer with the weights that go with this type."""
        if x.dtype is DType.UINT8:
            bias = Constant(np.zeros(shape[axis], np.int32), DType.INT32, Quant(1 / 1024))
            parameters = self.c(*shape), bias
        else:
            parameters = self._parameters(x, shape, axis, options)
        if kind is K.TRANSPOSE_CONV:
            size = [*x.shape[:3], shape[0]]
            return self.one(kind, size, parameters[0], x, parameters[1], padding="SAME", **options)
        return self.one(kind, x, *parameters, **options)


def _elementwise(kind):
    count = 1 if kind in kinds_where(lambda spec: spec.data) else 2
    options = {"alpha": 0.25} if kind is K.LEAKY_RELU else {}
    return lambda m: m.one(kind, *(m.x() for _ in range(count)), **options)


_SPECIAL = (K.CAST, K.FAKE_QUANT, K.IMAG, K.REAL, K.COMPLEX_ABS)
_PADS = [[0, 0], [1, 1], [1, 2], [0, 0]]

OPERATORS = {
    **{k: _elementwise(k) for k in kinds_where(lambda s: s.elementwise) if k not in _SPECIAL},
    **{k: lambda m, k=k: m.one(k, m.x(), [1]) for k in kinds_where(lambda s: s.reduces)},
    **{
        k: lambda m, k=k: m.one(k, m.x(), **_POOL)
        for k in (K.MAX_POOL_2D, K.AVERAGE_POOL_2D, K.L2_POOL_2D)
    },
    **{k: lambda m, k=k: m.one(k, m.x()) for k in (K.SOFTMAX, K.LOG_SOFTMAX, K.L2_NORMALIZATION)},
    **{
        k: lambda m, k=k: m.one(k, m.of_type("bool", *IMAGE), m.x(), m.x())
        for k in (K.SELECT, K.SELECT_V2)
    },
    **{
        k: lambda m, k=k: m.one(k, m.x(), [8, 12])
        for k in (K.RESIZE_BILINEAR, K.RESIZE_NEAREST_NEIGHBOR)
    },
    **{
        k: lambda m, k=k: m.one(k, m.x(), block_size=2)
        for k in (K.DEPTH_TO_SPACE, K.SPACE_TO_DEPTH)
    },
    K.CAST: lambda m: m.op(K.CAST, m.x(), like=TYPES["int32" if m.like[0].is_float else "float32"]),
    K.QUANTIZE: lambda m: m.op(K.QUANTIZE, m.x(), like=(DType.INT8, Quant(0.1, 3))),
    K.PRELU: lambda m: m.one(K.PRELU, m.x(), m.c(4)),
    K.RESHAPE: lambda m: m.one(K.RESHAPE, m.x(), [1, 24, 4]),
    K.SQUEEZE: lambda m: m.one(K.SQUEEZE, m.x(), squeeze_dims=(0,)),
    K.EXPAND_DIMS: lambda m: m.one(K.EXPAND_DIMS, m.x(1, 6, 4), 1),
    K.TRANSPOSE: lambda m: m.one(K.TRANSPOSE, m.x(), [0, 3, 1, 2]),
    K.SLICE: lambda m: m.slice_axis(m.x(), 2, range(1, 4)),
    K.STRIDED_SLICE: lambda m: m.slice_axis(m.x(), 2, range(1, 6, 2)),
    K.CONCATENATION: lambda m: m.concat([m.x(), m.x()], 2),
    K.PACK: lambda m: m.one(K.PACK, m.x(1, 6, 4), m.x(1, 6, 4), axis=1, values_count=2),
    K.UNPACK: lambda m: m.multi_op(K.UNPACK, m.x(), axis=1, num=4),
    K.SPLIT: lambda m: m.multi_op(K.SPLIT, 2, m.x(), num_splits=2),
    K.SPLIT_V: lambda m: m.multi_op(K.SPLIT_V, m.x(), [2, 4], 2, num_splits=2),
    K.GATHER: lambda m: m.one(K.GATHER, m.x(), [3, 0, 1], axis=2),
    K.GATHER_ND: lambda m: m.one(K.GATHER_ND, m.x(), [[0, 3], [0, 1], [0, 2]]),
    K.EMBEDDING_LOOKUP: lambda m: m.one(K.EMBEDDING_LOOKUP, m.of_type("int32", 3), m.c(5, 4)),
    K.PAD: lambda m: m.one(K.PAD, m.x(), _PADS),
    K.PADV2: lambda m: m.one(K.PADV2, m.x(), _PADS, m.c()),
    K.MIRROR_PAD: lambda m: m.one(K.MIRROR_PAD, m.x(), _PADS),
    K.TILE: lambda m: m.one(K.TILE, m.x(), [1, 2, 3, 1]),
    K.BROADCAST_TO: lambda m: m.one(K.BROADCAST_TO, m.x(1, 1, 6, 4), IMAGE),
    K.REVERSE_V2: lambda m: m.one(K.REVERSE_V2, m.x(), [2]),
    K.CUMSUM: lambda m: m.one(K.CUMSUM, m.x(), 2),
    K.SPACE_TO_BATCH_ND: lambda m: m.one(K.SPACE_TO_BATCH_ND, m.x(), [2, 2], [[0, 2], [1, 1]]),
    K.BATCH_TO_SPACE_ND: lambda m: m.one(
        K.BATCH_TO_SPACE_ND, m.x(4, 2, 3, 4), [2, 2], [[0, 1], [1, 1]]
    ),
    K.ONE_HOT: lambda m: m.one(K.ONE_HOT, m.of_type("int32", 3), 4, m.c(), m.c()),
    K.BATCH_MATMUL: lambda m: m.one(K.BATCH_MATMUL, m.x(), m.x(1, 4, 4, 3)),
    K.CONV_2D: lambda m: m.weighted(K.CONV_2D, m.x(), (5, 3, 3, 4)),
    K.DEPTHWISE_CONV_2D: lambda m: m.weighted(K.DEPTHWISE_CONV_2D, m.x(), (1, 3, 3, 4), 3),
    K.TRANSPOSE_CONV: lambda m: m.weighted(K.TRANSPOSE_CONV, m.x(), (5, 3, 3, 4)),
    K.FULLY_CONNECTED: lambda m: m.weighted(K.FULLY_CONNECTED, m.x(3, 4), (5, 4)),
}
"""Each operator in its most ordinary form."""


def _strided(m, x, begin, end, **masks):
    return m.one(K.STRIDED_SLICE, x, begin, end, [1] * len(begin), **masks)


def _ranked(rank):
    shape = (2, 3, 2, 3, 2, 2)[:rank]
    forms = {
        "add": lambda m: m.one(K.ADD, m.x(*shape), m.x(*shape[1:] or (1,))),
        "sub_constant": lambda m: m.one(K.SUB, m.c(*shape), m.x(*shape)),
        "relu": lambda m: m.one(K.RELU, m.x(*shape)),
        "prelu": lambda m: m.one(K.PRELU, m.x(*shape), m.c(shape[-1])),
        "pad": lambda m: m.pad(m.x(*shape), [(1, 2)] * rank),
        "mirror_pad": lambda m: m.one(K.MIRROR_PAD, m.x(*shape), [(1, 1)] * rank),
        "slice": lambda m: m.slice_axis(m.x(*shape), 0, range(1, 2)),
        "strided_slice": lambda m: _strided(m, m.x(*shape), [1] * rank, shape),
        "transpose": lambda m: m.one(K.TRANSPOSE, m.x(*shape), list(range(rank))[::-1]),
        "concat": lambda m: m.concat([m.x(*shape), m.x(*shape)], 0),
        "mean": lambda m: m.one(K.MEAN, m.x(*shape), [-1]),
        "sum": lambda m: m.one(K.SUM, m.x(*shape), [0], keep_dims=True),
        "softmax": lambda m: m.one(K.SOFTMAX, m.x(*shape)),
        "gather": lambda m: m.one(K.GATHER, m.x(*shape), [1, 1, 0]),
        "gather_last": lambda m: m.one(K.GATHER, m.x(*shape), [1, 1, 0], axis=rank - 1),
        "pack": lambda m: m.one(K.PACK, m.x(*shape), m.x(*shape), axis=0, values_count=2),
        "pack_last": lambda m: m.one(K.PACK, m.x(*shape), m.x(*shape), axis=rank, values_count=2),
        "unpack": lambda m: m.multi_op(K.UNPACK, m.x(*shape), axis=0, num=2),
        "unpack_last": lambda m: m.multi_op(K.UNPACK, m.x(*shape), axis=-1, num=shape[-1]),
        "tile": lambda m: m.one(K.TILE, m.x(*shape), [2] * rank),
        "dense": lambda m: m.weighted(K.FULLY_CONNECTED, m.x(*shape), (5, shape[-1])),
        "dense_keeping_dims": lambda m: m.weighted(
            K.FULLY_CONNECTED, m.x(*shape), (5, shape[-1]), keep_num_dims=True
        ),
    }
    products = {
        "matmul": lambda m: m.one(K.BATCH_MATMUL, m.x(*shape), m.x(*shape), adj_y=True),
        "matmul_constant": lambda m: m.one(K.BATCH_MATMUL, m.x(*shape), m.c(*shape), adj_x=True),
    }
    forms |= products if rank > 1 else {}
    return {f"{name}_rank{rank}": build for name, build in forms.items()}


FORMS = {
    **{name: build for rank in (1, 2, 3, 4, 5, 6) for name, build in _ranked(rank).items()},
    "shrinking_slice": lambda m: _strided(m, m.x(), [0, 1], [1, 2], shrink_axis_mask=2),
    "slice_with_ellipsis": lambda m: _strided(m, m.x(), [0, 1], [0, 3], ellipsis_mask=1),
    "slice_with_new_axis": lambda m: _strided(m, m.x(4, 6), [0, 1], [0, 3], new_axis_mask=1),
    "slice_of_first_axes": lambda m: _strided(m, m.x(), [0, 1], [1, 3]),
    "slice_of_three_axes": lambda m: _strided(m, m.x(), [0, 1, 1], [1, 3, 3]),
    "slice_past_the_end": lambda m: _strided(m, m.x(), [0, 1, 0, 0], [9, 9, 9, 9]),
    "slice_with_offset": lambda m: _strided(m, m.x(), [0, 1, 0, 0], [1, 2, 3, 4], offset=True),
    "reversing_slice": lambda m: m.slice_axis(m.x(), 2, range(4, 0, -1)),
    "computed_slice": lambda m: m.one(K.SLICE, m.x(4, 6), m.of_type("int32", 2), [2, 2]),
    "int64_slice": lambda m: m.one(K.SLICE, m.x(4, 6), np.int64([1, 1]), np.int64([2, 2])),
    "int64_paddings": lambda m: m.one(K.PAD, m.x(), np.int64(_PADS)),
    "int64_indices": lambda m: m.one(K.GATHER, m.x(), np.int64([3, 0, 1]), axis=2),
    "int64_multiples": lambda m: m.one(K.TILE, m.x(), np.int64([1, 2, 1, 1])),
    "int64_arg_max": lambda m: m.one(K.ARG_MAX, m.x(), [3], output_type="INT64"),
    "scalar_index": lambda m: m.one(K.GATHER, m.x(), 2, axis=2),
    "index_matrix": lambda m: m.one(K.GATHER, m.x(1, 6, 4), [[3, 0], [5, 1]], axis=1),
    "computed_indices": lambda m: m.one(K.GATHER, m.x(), m.of_type("int32", 3), axis=1),
    "lookup": lambda m: m.one(K.GATHER, m.c(5, 4), m.of_type("int32", 3)),
    "lookup_by_matrix": lambda m: m.one(K.GATHER, m.c(5, 4), m.of_type("int32", 1, 3)),
    "batched_gather": lambda m: m.one(K.GATHER, m.x(2, 4), [[3, 0], [1, 1]], axis=1, batch_dims=1),
    "computed_gather_nd": lambda m: m.one(K.GATHER_ND, m.x(3, 4, 5), m.of_type("int32", 6, 2)),
    "symmetric_pad": lambda m: m.one(K.MIRROR_PAD, m.x(), _PADS, mode="SYMMETRIC"),
    "scaled_softmax": lambda m: m.one(K.SOFTMAX, m.x(), beta=0.5),
    "tanh_gelu": lambda m: m.one(K.GELU, m.x(), approximate=True),
    "three_terms": lambda m: m.one(K.ADD_N, m.x(), m.x(), m.x()),
    "eleven_parts": lambda m: m.concat([m.x() for _ in range(11)], 1),
    "constant_part": lambda m: m.concat([m.x(), m.constant(m.c(*IMAGE))], 1),
    "same_part_twice": lambda m: m.concat([m.x()] * 2, 1),
    "same_operand_twice": lambda m: m.one(K.MAXIMUM, *[m.x()] * 2),
    "square_by_mul": lambda m: m.one(K.MUL, *[m.x()] * 2),
    "scalar_operand": lambda m: m.one(K.MUL, m.x(), m.input((), m.like)),
    "scalar_reshape": lambda m: m.reshape(m.x(1, 1), ()),
    "scalar_sum": lambda m: m.one(K.SUM, m.x(), [0, 1, 2, 3]),
    "scalar_arithmetic": lambda m: m.one(K.ADD, m.input((), m.like), m.c()),
    "two_way_broadcast": lambda m: m.one(K.MUL, m.x(1, 4, 1, 4), m.x(1, 1, 6, 4)),
    "widening_constant": lambda m: m.one(K.ADD, m.x(1, 1, 6, 4), m.c(*IMAGE)),
    "constant_of_higher_rank": lambda m: m.one(K.MUL, m.x(6, 4), m.c(1, 1, 6, 4)),
    "constant_of_rank_2": lambda m: m.one(K.MUL, m.x(), m.c(6, 4)),
    "constant_of_rank_3": lambda m: m.one(K.MUL, m.x(), m.c(4, 6, 1)),
    "constant_below_rank_3": lambda m: m.one(K.MUL, m.x(4, 6, 4), m.c(6, 4)),
    "operand_of_rank_2": lambda m: m.one(K.MUL, m.x(), m.x(6, 4)),
    "cube": lambda m: m.one(K.POW, m.x(), np.float32(3)),
    "slope_of_rank_3": lambda m: m.one(K.PRELU, m.x(), m.c(1, 1, 4)),
    "slope_of_rank_4": lambda m: m.one(K.PRELU, m.x(), m.c(1, 1, 1, 4)),
    "slope_for_each_element": lambda m: m.one(K.PRELU, m.x(), m.c(4, 6, 4)),
    "slope_along_height": lambda m: m.one(K.PRELU, m.x(), m.c(4, 1, 1)),
    "one_slope": lambda m: m.one(K.PRELU, m.x(), m.c(1)),
    "computed_slope": lambda m: m.one(K.PRELU, m.x(), m.x(4)),
    "grouped_conv": lambda m: m.weighted(K.CONV_2D, m.x(), (6, 3, 3, 2)),
    "hybrid_conv": lambda m: m.conv(m.x(), 5, storage="int8"),
    "hybrid_dense": lambda m: m.dense(m.x(3, 4), 5, storage="int8"),
    "half_conv": lambda m: m.conv(m.x(), 5, storage="half"),
    "computed_filter": lambda m: m.one(K.CONV_2D, m.x(), m.x(5, 3, 3, 4), m.c(5)),
    "computed_weights": lambda m: m.one(K.FULLY_CONNECTED, m.x(3, 4), m.x(5, 4), None),
    "flattening_dense": lambda m: m.weighted(K.FULLY_CONNECTED, m.x(), (5, 96)),
    "depth_multiplier": lambda m: m.weighted(
        K.DEPTHWISE_CONV_2D, m.x(), (1, 3, 3, 8), 3, depth_multiplier=2
    ),
    "dilated_conv": lambda m: m.weighted(K.CONV_2D, m.x(), (5, 2, 2, 4), dilation_w_factor=2),
    "clamped_transpose_conv": lambda m: m.weighted(
        K.TRANSPOSE_CONV, m.x(), (5, 3, 3, 4), activation="RELU"
    ),
    "clamped_sub": lambda m: m.one(K.SUB, m.x(), m.x(), activation="RELU6"),
    "clamped_pool": lambda m: m.one(K.MAX_POOL_2D, m.x(), activation="RELU_N1_TO_1", **_POOL),
    "broadcast_matmul": lambda m: m.one(K.BATCH_MATMUL, m.x(), m.x(4, 3)),
    "matmul_of_constant": lambda m: m.one(K.BATCH_MATMUL, m.c(3, 4), m.x(4, 3)),
    "exclusive_cumsum": lambda m: m.one(K.CUMSUM, m.x(), 2, exclusive=True),
    "reverse_of_two_axes": lambda m: m.one(K.REVERSE_V2, m.x(), [1, 2]),
    "select_of_constant": lambda m: m.one(K.SELECT_V2, m.of_type("bool", *IMAGE), m.c(), m.x()),
    "broadcast_select": lambda m: m.one(K.SELECT_V2, m.of_type("bool", 1, 1, 6, 1), m.x(), m.x()),
    "running_sum_of_batch": lambda m: m.one(K.CUMSUM, m.x(3, 4), 0),
    "reversed_channels": lambda m: m.one(K.REVERSE_V2, m.x(1, 4, 5), [2]),
    "padded_batch": lambda m: m.pad(m.x(), [(1, 1), (0, 0), (0, 1), (0, 0)]),
    "halves_added": lambda m: m.one(K.ADD, *m.multi_op(K.SPLIT, 3, m.x(), num_splits=2)),
    "steep_leak": lambda m: m.one(K.LEAKY_RELU, m.x(), alpha=2.0),
    "negative_leak": lambda m: m.one(K.LEAKY_RELU, m.x(), alpha=-0.5),
    "one_hot_of_first_axis": lambda m: m.one(
        K.ONE_HOT, m.of_type("int32", 3), 4, m.c(), m.c(), axis=0
    ),
    "one_part": lambda m: m.one(K.CONCATENATION, m.x(), axis=1),
    "large_tile": lambda m: m.one(K.TILE, m.x(1, 2, 3), [1, 23, 2]),
    "slope_of_batched_image": lambda m: m.one(K.PRELU, m.x(2, 4, 6, 4), m.c(4, 6, 4)),
    "decoded_dense": lambda m: m.one(K.FULLY_CONNECTED, m.x(3, 4), m.decoded(5, 4), m.c(5)),
    "decoded_conv": lambda m: m.one(K.CONV_2D, m.x(), m.decoded(5, 3, 3, 4), m.c(5)),
    "half_table": lambda m: m.one(K.GATHER, m.half(m.random(5, 4)), m.of_type("int32", 3)),
    "quantized_table": lambda m: m.one(
        K.EMBEDDING_LOOKUP, m.of_type("int32", 3), m.quantized(m.random(5, 4))
    ),
    "computed_bias": lambda m: m.one(K.FULLY_CONNECTED, m.x(3, 4), m.c(5, 4), m.x(5)),
    "reverse_cumsum": lambda m: m.one(K.CUMSUM, m.x(), 2, reverse=True, exclusive=True),
    "inverse_root": lambda m: m.one(K.POW, m.one(K.EXP, m.x()), np.float32(-2.5)),
    "filled": lambda m: m.one(K.ADD, m.x(), m.one(K.FILL, IMAGE, m.c())),
    "floor_of_negatives": lambda m: m.op(
        K.FLOOR_MOD, m.op(K.CAST, m.mul(m.x(), 9), like=TYPES["int32"]), 4
    ),
    "plain_bytes": lambda m: m.op(K.CAST, m.input(IMAGE, (DType.UINT8, None)), like=m.like),
    "dynamic_batch": lambda m: m.one(K.RELU, m.x(-1, 4)),
    "shape": lambda m: m.op(K.SHAPE, m.x()),
}
"""Ranks, options and operands that some back end objects to."""


QUANTIZED_FORMS = {
    name: FORMS[name]
    for name in ("operand_of_rank_2", "two_way_broadcast", "dense_rank3", "lookup", "eleven_parts")
} | {"unread_result": lambda m: m.multi_op(K.SPLIT, 2, m.x(), num_splits=2)[0]}


def probe(build, type_name="float32"):
    m = Probe(type_name)
    return m.model(build(m))
