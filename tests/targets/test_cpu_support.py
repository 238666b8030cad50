"""The table of what XNNPACK takes, against the delegate itself."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from tflopt.formats import dumps
from tflopt.ir import Constant, DType, Format, Kind, Quant
from tflopt.recipes.sketch import Sketch, int8
from tflopt.runtime.timing import delegation
from tflopt.targets.cpu_cost import cost
from tflopt.targets.cpu_support import fallback_reason

FLOAT, INT8, INT16 = (DType.FLOAT32, None), int8(1 / 256, -128), (DType.INT16, Quant(2**-15))
ALL, NO_INT16 = (FLOAT, INT8, INT16), (FLOAT, INT8)
SHAPE = (1, 4, 4, 8)
PADDINGS = [[0, 0], [1, 1], [1, 1], [0, 0]]


def unary(name, **options):
    return lambda m, x: m.op(Kind[name], x, like=x, **options)


def binary(name):
    return lambda m, x: m.op(Kind[name], x, m.input(SHAPE, (x.dtype, x.quant)), like=x)


def given(name, *operands, **options):
    return lambda m, x: m.op(Kind[name], x, *operands, like=x, **options)


def pool(name, size, stride):
    return unary(name, filter_height=size, filter_width=size, stride_h=stride, stride_w=stride)


def strided(steps, **masks):
    return given("STRIDED_SLICE", [0, 0, 0, 0], [1, 3, 4, 8], steps, **masks)


def split(count):
    return lambda m, x: m.multi_op(Kind.SPLIT, 3, x, num_splits=count)


def prelu(m, x):
    return m.op(Kind.PRELU, x, Constant(np.ones(8, x.dtype.numpy), x.dtype, x.quant), like=x)


def tanh(m, x):
    return m.op(Kind.TANH, x, like=int8(1 / 128) if x.dtype is DType.INT8 else x)


def to_uint8(m, x):
    return m.op(Kind.QUANTIZE, x, like=(DType.UINT8, Quant(1 / 256)))


def unsigned_weights(m, x):
    weights = Constant(np.ones((4, 1, 1, 8), np.uint8), DType.UINT8, Quant(0.1), dequantized=True)
    return m.op(Kind.CONV_2D, x, weights, m.random(4))


CASES = {
    "uint8 weights": (unsigned_weights, [FLOAT]),
    **{n: (unary(n), ALL) for n in ("ABS", "RELU", "RELU6", "GELU", "EXP", "LOGISTIC", "SOFTMAX")},
    **{n: (unary(n), NO_INT16) for n in ("HARD_SWISH", "ELU", "RSQRT", "RELU_0_TO_1")},
    **{n: (unary(n), [FLOAT]) for n in ("CEIL", "COS", "FLOOR", "LOG", "NEG", "ROUND", "SIGN")},
    **{n: (unary(n), [FLOAT]) for n in ("SIN", "SQRT", "SQUARE", "RELU_N1_TO_1", "LOG_SOFTMAX")},
    **{n: (binary(n), ALL) for n in ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM")},
    **{n: (binary(n), [FLOAT]) for n in ("DIV", "POW", "FLOOR_DIV", "ADD_N")},
    **{n: (given(n, [1]), ALL) for n in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")},
    **{n: (given(n, [8, 8]), ALL) for n in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")},
    **{n: (given(n, np.int32(PADDINGS)), ALL) for n in ("PAD", "MIRROR_PAD")},
    **{n: (unary(n, block_size=2), NO_INT16) for n in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")},
    **{n: (pool(n, 2, 2), ALL) for n in ("MAX_POOL_2D", "AVERAGE_POOL_2D")},
    "SQUARED_DIFFERENCE": (binary("SQUARED_DIFFERENCE"), NO_INT16),
    "TANH": (tanh, ALL),
    "PRELU": (prelu, ALL),
    "computed slope": (binary("PRELU"), [FLOAT]),
    "LEAKY_RELU": (unary("LEAKY_RELU", alpha=0.25), ALL),
    "beta": (unary("SOFTMAX", beta=2.0), [FLOAT]),
    "skipping pool": (pool("MAX_POOL_2D", 2, 3), [FLOAT]),
    "int64 paddings": (given("PAD", np.int64(PADDINGS)), [FLOAT]),
    "RESHAPE": (given("RESHAPE", [16, 8]), ALL),
    "SQUEEZE": (unary("SQUEEZE", squeeze_dims=(0,)), [FLOAT]),
    "EXPAND_DIMS": (given("EXPAND_DIMS", 0), [FLOAT]),
    "TRANSPOSE": (given("TRANSPOSE", [0, 3, 1, 2]), ALL),
    "SLICE": (given("SLICE", [0, 0, 0, 0], [1, 2, 2, 8]), ALL),
    "plain STRIDED_SLICE": (strided([1, 1, 1, 1]), ALL),
    "stepping STRIDED_SLICE": (strided([1, 2, 1, 1]), [FLOAT]),
    "shrinking STRIDED_SLICE": (strided([1, 1, 1, 1], shrink_axis_mask=2), [FLOAT]),
    "GATHER": (given("GATHER", [1, 0], axis=1), [FLOAT]),
    "TILE": (given("TILE", [1, 2, 1, 1]), [FLOAT]),
    "5 concatenated": (lambda m, x: m.concat([x] * 5, 1), ALL),
    "6 concatenated": (lambda m, x: m.concat([x] * 6, 1), [FLOAT]),
    "4 splits": (split(4), ALL),
    "8 splits": (split(8), [FLOAT]),
    "QUANTIZE": (lambda m, x: m.op(Kind.QUANTIZE, x, like=int8(0.01)), ALL),
    "to uint8": (to_uint8, NO_INT16),
    "DEQUANTIZE": (lambda m, x: m.op(Kind.DEQUANTIZE, x), [INT8, INT16]),
    "BATCH_MATMUL": (lambda m, x: m.op(Kind.BATCH_MATMUL, x, x, adj_y=True, like=x), ALL),
    "CONV_2D": (lambda m, x: m.conv(x, 4, like=x), ALL),
    "DEPTHWISE_CONV_2D": (lambda m, x: m.depthwise(x, like=x), ALL),
    "FULLY_CONNECTED": (lambda m, x: m.dense(x, 4, like=x), ALL),
    "TRANSPOSE_CONV": (lambda m, x: m.transpose_conv(x, 4, like=x), ALL),
    "skipping TRANSPOSE_CONV": (lambda m, x: m.transpose_conv(x, 4, 3, 4, padding="SAME"), [FLOAT]),
    "float16 weights": (lambda m, x: m.conv(x, 4, storage="half"), [FLOAT]),
    "hybrid CONV_2D": (lambda m, x: m.conv(x, 4, storage="int8"), [FLOAT]),
    "hybrid DEPTHWISE_CONV_2D": (lambda m, x: m.depthwise(x, storage="int8"), [FLOAT]),
    "hybrid FULLY_CONNECTED": (lambda m, x: m.dense(x, 4, storage="int8"), [FLOAT]),
    "computed shape": (
        lambda m, x: m.op(Kind.RESHAPE, x, m.input((2,), (DType.INT32, None)), shape=(16, 8)),
        [FLOAT],
    ),
}


@pytest.mark.parametrize(
    ("build", "like"),
    [
        pytest.param(build, like, id=f"{name}-{like[0]}")
        for name, (build, likes) in CASES.items()
        for like in likes
    ],
)
def test_the_table_agrees_with_the_delegate(build, like):
    m = Sketch()
    model = m.model(build(m, m.input(SHAPE, like)))
    interpreter = Interpreter(model_content=dumps(model, Format.TFLITE))
    interpreter.allocate_tensors()
    _, left = delegation(interpreter)
    *others, op = model.main.ops
    assert bool(fallback_reason(op)) == (len(others) in left)


def test_a_tensor_that_is_read_twice_is_priced_once():
    m = Sketch()
    x = m.input((1, 128, 384))
    assert cost(m.mul(x, x).producer) == cost(m.op(Kind.SQUARE, x).producer)
