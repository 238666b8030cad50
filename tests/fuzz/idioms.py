"""Steps of several operators, for patterns that single steps hardly ever make by chance."""

import itertools

import numpy as np

from fuzz.graphs import step
from tflopt.ir import DType, Kind, Quant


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
    if way == 1:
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
