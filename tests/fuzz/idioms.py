"""Steps of several operators, for patterns that single steps hardly ever make by chance."""

import itertools

import numpy as np

from fuzz.graphs import step, window
from tflopt.ir import Constant, DType, Kind, Quant


def _real(d, test=lambda tensor: True):
    return d.pick(lambda t: t.is_static and not t.quant and test(t))


def _shuffled_sometimes(d, items):
    return d.rng.sample(items, len(items)) if d.rng.random() < 0.3 else items


@step(1)
def taken_apart_and_joined(d):
    x = d.pick(lambda t: t.is_static and min(t.shape) <= 4)
    axis = d.rng.choice([a for a, size in enumerate(x.shape) if size <= 4])
    size, other = x.shape[axis], d.rng.choice((axis, axis, d.axis(x)))
    if d.rng.random() < 0.4:
        parts = [d.slice_axis(x, axis, range(i, i + 1)) for i in range(size)]
        return d.op(Kind.CONCATENATION, *_shuffled_sometimes(d, parts), axis=other)
    if d.rng.random() < 0.5:
        parts = list(d.multi_op(Kind.UNPACK, x, axis=axis, num=size))
    else:
        ends = [([0] * axis + [i], [*x.shape[:axis], i + 1]) for i in range(size)]
        shrink = {"shrink_axis_mask": 1 << axis}
        parts = [d.op(Kind.STRIDED_SLICE, x, *pair, [1] * (axis + 1), **shrink) for pair in ends]
    return d.op(Kind.PACK, *_shuffled_sometimes(d, parts), axis=other, values_count=size)


@step(1)
def joined_and_taken_apart(d):
    x = d.pick(lambda t: t.is_static)
    parts, axis = (x, d.op(Kind.REVERSE_V2, x, [d.axis(x)])), d.axis(x)
    if d.rng.random() < 0.5:
        joined = d.op(Kind.CONCATENATION, *parts, axis=axis)
        return d.multi_op(Kind.SPLIT, d.rng.choice((axis, axis, 0)), joined, num_splits=2)
    packed = d.op(Kind.PACK, *parts, axis=axis, values_count=2)
    if d.rng.random() < 0.5:
        return d.multi_op(Kind.UNPACK, packed, axis=axis, num=2)
    return d.slice_axis(packed, axis, d.rng.choice((range(1), range(1, 2))))


@step(1)
def scaled_twice(d):
    x = _real(d)
    scaled, way = d.mul(x, d.operand_for(x)), d.rng.randrange(3)
    if way == 0:
        divisor = d.mul(d.op(Kind.LOGISTIC, d.op(Kind.TANH, x)), d.operand_for(x))
        return d.op(Kind.DIV, d.operand_for(x), divisor)
    if way == 1 and scaled.shape == x.shape:
        joined = d.concat([scaled, x], d.rng.choice((-1, d.axis(x))))
        return d.mul(joined, d.operand_for(joined))
    layer = d.dense(x, x.shape[-1], keep_num_dims=True, **d.storage())
    return d.add(d.add(x, d.operand_for(x)), layer)


@step(1)
def attention(d):
    x = _real(d, lambda t: t.rank > 1)
    queries = d.dense(x, x.shape[-1], keep_num_dims=True, **d.storage())
    keys = d.op(d.rng.choice((Kind.MUL, Kind.DIV)), d.op(Kind.TANH, x), d.rng.choice((0.5, -2.0)))
    return d.op(Kind.BATCH_MATMUL, queries, keys, adj_y=True)


@step(1)
def rearranged_for_a_layer(d):
    x = d.pick(lambda t: t.is_static and t.rank > 2)
    like, way = d.like(x), d.rng.randrange(3)
    if way == 0:
        moved = d.transpose(x, (0, *d.rng.sample(range(1, x.rank), x.rank - 1)))
        rows = d.reshape(moved, (x.shape[0], x.elements // x.shape[0]))
        return d.dense(rows, 3, like=like, **d.storage())
    if way == 1:
        x = d.op(Kind.GATHER, x, d.rng.sample(range(x.shape[-1]), x.shape[-1]), axis=x.rank - 1)
    return d.reshape(d.dense(x, 4, like=like, **d.storage()), (*x.shape[:-1], 4))


@step(1)
def focus(d):
    x = d.pick(lambda t: t.is_static and t.rank == 4 and not (t.shape[1] % 2 or t.shape[2] % 2))
    corners = _shuffled_sometimes(d, list(itertools.product(range(2), repeat=2)))
    parts = [d.op(Kind.STRIDED_SLICE, x, [0, *at, 0], x.shape, [1, 2, 2, 1]) for at in corners]
    joined = d.concat(parts, 3)
    return d.conv(joined, 4, 1, like=d.like(x), **d.storage())


@step(1)
def bottleneck(d):
    x = d.image()
    wide = d.conv(x, 32, 1, like=d.like(x), activation=d.activation(), **d.storage())
    return d.conv(wide, 4, 1, like=d.like(wide), stride_h=2, stride_w=2, **d.storage())


@step(1)
def computed_constant(d):
    x = _real(d)
    if d.rng.random() < 0.5:
        return d.add(x, d.mul(d.operand_for(x), d.operand_for(x), activation=d.activation()))
    table = d.quantized(d.random(3, x.shape[-1]))
    index = d.op(Kind.CAST, d.op(Kind.EQUAL, x, x), like=(DType.INT32, None))
    wide = d.op(Kind.CAST, index, like=(DType.INT64, None))
    narrow = d.op(Kind.CAST, wide, like=index)
    return d.op(Kind.DEQUANTIZE, d.op(Kind.GATHER, table, narrow))


@step(1)
def through_other_bytes(d):
    x = d.pick(lambda t: t.dtype is DType.INT8)
    unsigned = DType.UINT8, Quant(x.quant.scale, x.quant.zero_point + d.rng.choice((128, 128, 100)))
    real = d.op(Kind.DEQUANTIZE, d.op(Kind.QUANTIZE, x, like=unsigned))
    return d.op(Kind.QUANTIZE, d.op(Kind.NEG, real), like=d.like(x))


@step(1)
def measured_slice(d):
    x = d.pick(lambda t: not t.is_static and isinstance(t.shape[-1], int) and t.shape[-1] > 1)
    last = np.int32([0] * (x.rank - 1) + [1])
    return d.op(Kind.SLICE, x, last, d.sub(d.op(Kind.SHAPE, x), last))


@step(1)
def unread_channels(d):
    x = d.image()
    wide = d.conv(x, 8, 1, like=d.like(x), activation=d.activation(), **d.storage())
    for _ in range(d.rng.randrange(3)):
        if d.rng.random() < 0.5:
            wide = d.depthwise(wide, 3, like=d.like(wide), **d.storage())
        elif not wide.quant:
            wide = d.op(d.rng.choice((Kind.ADD, Kind.PRELU)), wide, d.operand_for(wide))
    layer = d.conv(wide, 4, d.rng.choice((1, 3)), like=d.like(wide), **d.storage()).producer
    d.staged.remove(layer)
    weights = layer.inputs[1].constant
    stored, zero = weights.stored.copy(), weights.quant.zero_points[0] if weights.quant else 0
    stored[..., d.rng.sample(range(8), 4)] = zero
    pruned = Constant(stored, weights.dtype, weights.quant, weights.dequantized)
    return d.clone(layer, wide, pruned, layer.inputs[2])


@step(1)
def tall_layers(d):
    """Large inner tensors, so that running them in stripes saves memory."""
    x = d.pick(lambda t: t.is_static and t.rank == 4 and t.shape[0] == 1 and t.shape[1] <= 17)
    x = d.op(Kind.RESIZE_NEAREST_NEIGHBOR, x, [d.rng.randint(24, 33), 16], like=x)
    x = d.conv(x, 2, 1, like=d.like(x), **d.storage())
    wide = d.conv(x, 64, d.rng.choice((1, 3)), like=d.like(x), **window(d), **d.storage())
    wide = d.depthwise(wide, d.rng.choice((2, 3, 5)), like=d.like(x), **window(d), **d.storage())
    return d.conv(wide, 2, 1, like=d.like(wide), **d.storage())


@step(1)
def upsampled_for_a_layer(d):
    x = d.image()
    kind = d.rng.choice((Kind.RESIZE_BILINEAR, Kind.RESIZE_NEAREST_NEIGHBOR))
    large = d.op(kind, x, [2 * x.shape[1], 2 * x.shape[2]], like=x)
    if d.rng.random() < 0.3:
        large = d.concat([large, d.op(Kind.REVERSE_V2, large, [1])], 3)
    return d.conv(large, 4, d.rng.choice((1, 3, 3, 5)), like=d.like(x), **window(d), **d.storage())


@step(1)
def squared(d):
    x = _real(d)

    def square(y):
        return d.op(Kind.SQUARE, y) if d.rng.random() < 0.5 else d.op(Kind.MUL, y, y)

    way = d.rng.randrange(4)
    if way == 0:
        return square(d.op(Kind.SQRT, d.add(square(x), square(d.op(Kind.TANH, x)))))
    if way == 1:
        return d.mul(square(d.mul(x, d.rng.choice((2.0, -3.0, 0.5)))), d.operand_for(x))
    inner = d.op(d.rng.choice((Kind.NEG, Kind.ABS)), x)
    if way == 2:
        return square(inner)
    operands = _shuffled_sometimes(d, [d.op(Kind.TANH, x), inner])
    return d.op(d.rng.choice((Kind.ADD, Kind.SUB)), *operands, activation=d.activation())


@step(1)
def gated(d):
    x = _real(d)
    gate = d.mul(d.add(d.op(Kind.TANH, x), 3.0, activation="RELU6"), 1 / 6)
    return d.dense(d.mul(x, gate), 4, **d.storage())


@step(1)
def chosen(d):
    """Choices are made from the input, which no earlier rounding can tip."""
    x = d.tensors[0]
    if d.rng.random() < 0.5 and not x.quant:
        scores = d.op(d.rng.choice((Kind.SOFTMAX, Kind.LOG_SOFTMAX)), x)
        best = d.op(Kind.ARG_MAX, scores, d.rng.choice((-1, d.axis(x))), like=(DType.INT32, None))
        if d.rng.random() < 0.5:
            return d.op(Kind.CAST, best, like=x)
        return d.op(
            Kind.GATHER_ND,
            d.random(max(best.producer.input.shape[1:]) + 1, 3),
            d.op(Kind.EXPAND_DIMS, best, -1),
        )
    mask = d.op(Kind.GREATER, x, d.op(Kind.REVERSE_V2, x, [d.axis(x)]))
    other = d.rng.choice((mask, np.True_, np.False_, d.op(Kind.LOGICAL_NOT, mask)))
    mask = d.op(d.rng.choice((Kind.LOGICAL_AND, Kind.LOGICAL_OR)), mask, other)
    return d.op(Kind.SELECT_V2, mask, x, d.op(Kind.REVERSE_V2, x, [d.axis(x)]), like=x)


@step(1)
def gathered_twice(d):
    x = d.pick()
    for axis in [d.axis(x)] * 2 if d.rng.random() < 0.8 else [d.axis(x), d.axis(x)]:
        x = d.op(Kind.GATHER, x, d.rng.choices(range(x.shape[axis]), k=5), axis=axis)
    return x


@step(1)
def reduced_twice(d):
    x = d.pick(lambda t: t.rank > 2)
    kind = d.rng.choice((Kind.REDUCE_MAX, Kind.REDUCE_MIN) + (Kind.MEAN, Kind.SUM) * (not x.quant))
    for _ in range(2):
        x = d.reduce(kind, x, [d.rng.randrange(x.rank)], keep_dims=d.rng.random() < 0.5, like=x)
    return x


@step(1)
def patches(d):
    x = d.pick(lambda t: t.is_static and t.rank == 4 and not (t.shape[1] % 2 or t.shape[2] % 2))
    batch, height, width, channels = x.shape
    if d.rng.random() < 0.5:
        corners = _shuffled_sometimes(d, [(0, 0), (1, 0), (0, 1), (1, 1)])
        parts = [d.op(Kind.STRIDED_SLICE, x, [0, *at, 0], x.shape, [1, 2, 2, 1]) for at in corners]
        return d.concat(parts, 3)
    y = d.transpose(x, (0, 3, 1, 2))
    y = d.transpose(d.reshape(y, (batch * channels * height // 2, 2, width // 2, 2)), (0, 2, 1, 3))
    return d.transpose(d.reshape(y, (batch, channels, height * width // 4, 4)), (0, 3, 2, 1))


@step(1)
def computed_weights(d):
    x = _real(d, lambda t: t.rank > 1 and t.elements // t.shape[-1] <= 64)
    weights = d.reshape(d.op(Kind.TANH, x), (x.elements // x.shape[-1], x.shape[-1]))
    bias = d.rng.choice((None, d.random(weights.shape[0])))
    options = {"keep_num_dims": d.rng.random() < 0.5, "activation": d.activation()}
    return d.op(Kind.FULLY_CONNECTED, x, weights, bias, **options)


@step(1)
def normalized(d):
    x = _real(d, lambda t: t.rank > 1 and t.shape[-1] > 3)
    axes = [1, 2] if x.rank == 4 and d.rng.random() < 0.5 else [x.rank - 1]
    is_centred, epsilon = d.rng.random() < 0.7, d.rng.choice((1e-2, 0.1))
    y = d.sub(x, d.reduce(Kind.MEAN, x, axes)) if is_centred else x
    variance = d.reduce(Kind.MEAN, d.op(Kind.SQUARE, y), axes)
    if d.rng.random() < 0.3:
        y = d.op(Kind.DIV, y, d.add(d.op(Kind.SQRT, variance), epsilon))
    else:
        y = d.mul(y, d.op(Kind.RSQRT, d.add(variance, epsilon)))
    return d.mul(y, d.random(x.shape[-1])) if d.rng.random() < 0.7 else y


@step(1)
def corrected_variance(d):
    x = d.pick(lambda t: t.dtype is DType.INT8)
    fine = d.typed(x.quant.scale, -128)
    variance = d.reduce(Kind.MEAN, x, [x.rank - 1], like=fine)
    tiny = d.typed(x.quant.scale / d.rng.choice((1000, 100)), -128)
    correction = d.op(Kind.QUANTIZE, d.op(Kind.ABS, variance, like=fine), like=tiny)
    corrected = d.sub(variance, correction, like=fine, activation="RELU")
    return d.add(corrected, d.quantized(1e-3), like=fine)
