import itertools

import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten
from tflopt.formats import loads
from tflopt.ir import Kind
from tflopt.ir.perms import NCHW_TO_NHWC, invert
from tflopt.recipes import Sketch, int8

TO_NCHW = invert(NCHW_TO_NHWC)
PADDINGS = np.array([[0, 0], [0, 1], [2, 0], [1, 1]], np.int32)
POOL = {"filter_height": 3, "filter_width": 3}

BODIES = {
    "split edge": lambda m, x: m.mul(x, m.op(Kind.LOGISTIC, x)),
    "residual": lambda m, x: m.add(x, nchw(m, m.conv(nhwc(m, x), 3, padding="SAME"))),
    "pool and broadcast": lambda m, x: m.add(
        x, nchw(m, m.op(Kind.MAX_POOL_2D, nhwc(m, x), **POOL))
    ),
    "lower rank": lambda m, x: m.sub(x, m.random(3, 1)),
    "half": lambda m, x: m.mul(x, m.half(m.random(3, 1, 3))),
    "per axis": lambda m, x: m.mul(x, m.op(Kind.DEQUANTIZE, m.quantized(m.random(3, 3, 3), 0))),
    "prelu": lambda m, x: m.op(Kind.PRELU, x, m.random(3, 1, 1)),
    "concatenation": lambda m, x: m.concat([x, m.op(Kind.NEG, x)], -3),
    "pad": lambda m, x: m.op(Kind.PAD, x, PADDINGS),
    "mirror": lambda m, x: m.op(Kind.MIRROR_PAD, x, PADDINGS),
    "split": lambda m, x: m.sub(*m.multi_op(Kind.SPLIT, 1, x, num_splits=3)[::2]),
    "split_v": lambda m, x: m.sub(*m.multi_op(Kind.SPLIT_V, x, [1, 2], 2, num_splits=2)),
    "repack": lambda m, x: m.op(
        Kind.PACK, *m.multi_op(Kind.UNPACK, x, axis=2, num=3)[::-1], axis=2, values_count=3
    ),
    "slice": lambda m, x: m.slice(x, [None, range(1, 3), None, range(2)]),
    "reversing slice": lambda m, x: m.slice(x, [None, range(2, -1, -1), range(0, 3, 2), None]),
    "mean": lambda m, x: m.sub(x, m.reduce(Kind.MEAN, x, [2, 3])),
    "gather": lambda m, x: m.op(Kind.GATHER, x, [2, 0], axis=1),
    "tile": lambda m, x: m.op(Kind.TILE, x, [1, 2, 1, 3]),
    "merged axes": lambda m, x: m.op(
        Kind.RESHAPE, m.add(m.op(Kind.RESHAPE, x, [-1, 3, 9]), m.random(9)), [-1, 3, 3, 3]
    ),
}


def nchw(m, x):
    return m.transpose(x, TO_NCHW)


def nhwc(m, x):
    return m.transpose(x, NCHW_TO_NHWC)


@pytest.mark.parametrize("batch", [1, -1])
@pytest.mark.parametrize("body", BODIES)
def test_transposes_cancel_across(body, batch):
    m = Sketch()
    y = nhwc(m, BODIES[body](m, nchw(m, m.input((batch, 3, 3, 3)))))
    assert optimized(m.model(y), "sink_transpose")["TRANSPOSE"] == 0


def test_several_outputs_and_readers_keep_their_layouts():
    m = Sketch()
    x = m.op(Kind.TANH, nchw(m, m.input((1, 2, 3, 4))))
    outputs = [nhwc(m, m.op(Kind.NEG, x)), x, nhwc(m, m.op(Kind.ABS, x)), m.op(Kind.SOFTMAX, x)]
    assert optimized(m.model(outputs), "sink_transpose")["TRANSPOSE"] == 1


def test_a_transpose_does_not_move_to_a_larger_tensor():
    m = Sketch()
    y = m.op(Kind.PAD, nchw(m, m.input((1, 2, 3, 4))), PADDINGS)
    assert_refuses(m.model(y), "sink_transpose", "forward_transpose_op")


def test_softmax_keeps_its_axis():
    m = Sketch()
    y = nhwc(m, m.op(Kind.SOFTMAX, nchw(m, m.input((1, 3, 3, 3)))))
    assert_refuses(m.model(y), "sink_transpose")


def random_graph(seed):
    m, pick = Sketch(seed), np.random.default_rng(seed)
    tensors = [m.input(pick.choice([1, 2, 2, 3, 4], pick.integers(3, 6)).tolist())]
    for _ in range(9):
        x = tensors[-min(int(pick.geometric(0.7)), len(tensors))]
        axis = int(pick.integers(x.rank))
        alike = [t for t in tensors if t.shape == x.shape]
        match int(pick.integers(9)):
            case 0 | 1 | 2:
                y = m.transpose(x, pick.permutation(x.rank))
            case 3:
                sizes = pick.permutation(x.shape).tolist()
                y = m.reshape(x, [sizes[0] * sizes[1], *sizes[2:]] if x.rank > 2 else [1, *sizes])
            case 4:
                y = m.sub(x, m.random(*[int(pick.choice([1, size])) for size in x.shape[axis:]]))
            case 5:
                y = m.reduce(Kind.REDUCE_MAX, x, [axis], keep_dims=x.rank < 4)
            case 6:
                y = m.concat([x, alike[0]], axis)
            case 7:
                y = m.slice_axis(x, axis, range(x.shape[axis] - 1, x.shape[axis]))
            case _:
                y = m.mul(x, alike[0])
        tensors.append(y)
    read = {tensor for op in m.staged for tensor in op.inputs}
    return m.model([op.output for op in m.staged if op.output not in read])


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    "passes",
    [
        ("sink_transpose", "sink_reshape", "remove_unnecessary_transpose"),
        ("forward_transpose_op", "forward_reshape_to_unaryop", "lower_rank"),
    ],
)
def test_random_graphs_keep_their_results_and_settle(seed, passes):
    optimized(random_graph(seed), *passes, tolerance=0)
    once = rewritten(random_graph(seed), *passes)
    assert rewritten(once, *passes) == once


@pytest.mark.parametrize("perm", list(itertools.permutations(range(6)))[7::41])
def test_lower_rank_splits_transposes(perm):
    m = Sketch()
    model = m.model(m.transpose(m.input((2, 3, 2, 3, 2, 2)), perm))
    optimized(model, "lower_rank", tolerance=0)
    ops = loads(rewritten(model, "lower_rank")).ops
    assert all(op.input.rank <= 4 for op in ops if op.kind is Kind.TRANSPOSE)


@pytest.mark.parametrize("keeps", list(itertools.product([True, False], repeat=2)))
def test_means_are_renumbered_only_when_axes_are_dropped(keeps):
    m = Sketch()
    x = m.reduce(Kind.MEAN, m.input((2, 3, 3, 3)), [1], keep_dims=keeps[0])
    y = m.reduce(Kind.MEAN, x, [2], keep_dims=keeps[1])
    assert optimized(m.model(y), "fuse_mean_with_mean")["MEAN"] == 1


@pytest.mark.parametrize("channels_first", [True, False])
def test_slices_in_any_order_before_a_convolution_are_a_space_to_depth(channels_first):
    m = Sketch()
    x, rows = m.input((1, 4, 4, 4)), 1 + channels_first
    parts = [
        m.slice_axis(m.slice_axis(x, rows, range(down, 4, 2)), rows + 1, range(across, 4, 2))
        for down, across in [(1, 0), (0, 0), (1, 1), (0, 1)]
    ]
    joined = nhwc(m, m.concat(parts, 1)) if channels_first else m.concat(parts, 3)
    counts = optimized(m.model(m.conv(joined, 2, 1)), "fuse_depth_to_space")
    assert (counts["SPACE_TO_DEPTH"], counts["STRIDED_SLICE"]) == (1, 0)


def test_quantized_weights_absorb_a_transpose():
    m = Sketch()
    x = m.reshape(nchw(m, m.input((2, 2, 3, 4), int8(0.1))), (2, 24))
    model = m.model(m.dense(x, 5, like=int8(0.2)))
    assert optimized(model, "fuse_transpose_with_fullyconnected")["TRANSPOSE"] == 0


def test_weights_do_not_absorb_a_transpose_that_mixes_rows():
    m = Sketch()
    y = m.dense(m.transpose(m.input((4, 4)), (1, 0)), 5)
    assert_refuses(m.model(y), "fuse_transpose_with_fullyconnected")


@pytest.mark.parametrize("kind", [Kind.TRANSPOSE, Kind.SUB])
def test_the_gpu_target_lowers_ranks(kind):
    m = Sketch()
    x = m.reshape(m.input((1, 6, 4, 4)), (2, 3, 4, 2, 2))
    y = m.op(kind, x, [0, 3, 4, 2, 1] if kind is Kind.TRANSPOSE else m.random(4, 1, 1))
    model = m.model(m.reshape(y, (1, 2, 4, 12)))
    optimized(model, target="gpu")
    assert max(t.rank for t in loads(rewritten(model, target="gpu")).main.tensors) == 4


def test_a_region_does_not_read_a_reshape_that_measures_it():
    m = Sketch()
    x = m.input((2, 4, 4))
    y = m.reshape(m.add(x, x), (8, 4))
    measured = m.op(Kind.RESHAPE, x, m.op(Kind.SHAPE, y))
    optimized(m.model([m.op(Kind.TANH, y), measured]), "sink_reshape")
