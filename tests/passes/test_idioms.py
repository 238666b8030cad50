import numpy as np
import pytest

from support import assert_refuses, optimized, rewritten
from tflopt.formats import loads
from tflopt.ir import Constant, DType, Kind
from tflopt.recipes import Sketch
from tflopt.recipes.sketch import int8

FLOAT = (DType.FLOAT32, None)
POOL = {"filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2}


@pytest.mark.parametrize("kind", [Kind.MEAN, Kind.SUM, Kind.REDUCE_MAX])
@pytest.mark.parametrize(("keeps", "shape"), [(True, [-1, 3]), (False, [-1, 1, 1, 3])])
def test_reduction_takes_the_shape(kind, keeps, shape):
    m = Sketch()
    y = m.op(Kind.RESHAPE, m.reduce(kind, m.input((-1, 4, 5, 3)), (1, -2), keep_dims=keeps), shape)
    assert optimized(m.model(y), "absorb_reshape") == {kind.name: 1}


def test_unit_axes_elsewhere_are_not_keep_dims():
    m = Sketch()
    y = m.reduce(Kind.MEAN, m.input((2, 3, 3)), (1,), keep_dims=False)
    assert_refuses(m.model(m.reshape(y, (2, 3, 1))), "absorb_reshape")


@pytest.mark.parametrize(("axis", "is_joined"), [(1, True), (2, False)])
def test_pack_is_a_concatenation_unless_it_interleaves(axis, is_joined):
    m = Sketch()
    y = m.op(Kind.PACK, m.input((2, 3)), m.input((2, 3)), axis=axis, values_count=2)
    assert ("PACK" not in optimized(m.model(m.reshape(y, (2, 6))), "absorb_reshape")) == is_joined


@pytest.mark.parametrize(("shape", "reshapes"), [((-1, 1, 1, 8), 0), ((-1, 2, 2, 2), 1)])
@pytest.mark.parametrize("storage", ["float", "int8"])
def test_layer_drops_only_unit_axes(shape, reshapes, storage):
    m = Sketch()
    y = m.dense(m.op(Kind.RESHAPE, m.input(shape), [-1, 8]), 3, storage=storage)
    assert optimized(m.model(y), "absorb_reshape")["RESHAPE"] == reshapes


def test_reshapes_cross_a_flattening_layer():
    m = Sketch()
    x = m.input((1, 3, 4, 5))
    y = m.dense(m.op(Kind.TANH, m.reshape(x, (1, 12, 5))), 5)
    assert "RESHAPE" not in optimized(m.model(m.add(m.reshape(y, (3, 4, 5)), x)))


def test_straight_through_with_a_constant_is_a_rounding_trick():
    m = Sketch()
    big = m.constant(np.float32([2**23]))
    assert_refuses(m.model(m.add(m.sub(m.input((4,)), big), big)), "simplify_arithmetic")


@pytest.mark.parametrize(("kind", "opposite"), [(Kind.ADD, "SUB"), (Kind.SUB, "ADD")])
def test_negation_joins_the_sum(kind, opposite):
    m = Sketch()
    y = m.op(kind, m.input((4,)), m.op(Kind.NEG, m.input((2, 4))), activation="RELU")
    assert optimized(m.model(y), "simplify_arithmetic") == {opposite: 1}


def test_square_of_a_magnitude():
    m = Sketch()
    x = m.op(Kind.NEG, m.input((3, 2)))
    y = m.op(Kind.SQUARE, m.op(Kind.SQRT, m.reduce(Kind.SUM, m.mul(x, x), (1,))))
    assert optimized(m.model(y), "simplify_arithmetic") == {"MUL": 1, "SUM": 1}


def test_root_of_a_possibly_negative_value_stays():
    m = Sketch()
    y = m.op(Kind.SQUARE, m.op(Kind.SQRT, m.mul(m.input((3,)), m.input((3,)))))
    assert_refuses(m.model(y), "simplify_arithmetic")


def test_scale_moves_behind_the_square():
    m = Sketch()
    x = m.mul(m.input((3, 2)), -2.0)
    y = m.mul(m.mul(x, x), m.random(3, 2))
    assert optimized(m.model(y), "simplify_arithmetic") == {"MUL": 2}


@pytest.mark.parametrize(("axis", "softmaxes"), [(-1, 0), (0, 1)])
def test_arg_max_needs_no_softmax_over_its_axis(axis, softmaxes):
    m = Sketch()
    scores = m.op(Kind.SOFTMAX, m.input((6, 5)), beta=1.0)
    y = m.op(Kind.ARG_MAX, scores, axis, output_type="INT32")
    assert optimized(m.model(y), "simplify_arithmetic")["SOFTMAX"] == softmaxes


@pytest.mark.parametrize("kind", [Kind.LOGICAL_AND, Kind.LOGICAL_OR])
@pytest.mark.parametrize("value", [True, False])
def test_only_neutral_logic_goes(kind, value):
    m = Sketch()
    y = m.op(kind, m.op(Kind.LESS, m.input((8,)), m.input((8,))), np.array([value]))
    is_neutral = value == (kind is Kind.LOGICAL_AND)
    assert (kind.name not in optimized(m.model(y), "simplify_logic")) == is_neutral


@pytest.mark.parametrize("value", [True, False])
def test_uniform_condition_picks_a_side(value):
    m = Sketch()
    x = m.input((4,))
    y = m.op(Kind.SELECT_V2, np.full(4, value), m.op(Kind.ABS, x), m.op(Kind.TANH, x))
    assert optimized(m.model(y), "simplify_logic") == {"ABS" if value else "TANH": 1}


@pytest.mark.parametrize("is_read_whole", [False, True])
def test_mask_is_computed_small(is_read_whole):
    m = Sketch()
    keys = m.op(Kind.LESS, m.input((1, 1, 1, 4)), m.input((1, 1, 1, 4)))
    allowed = m.op(Kind.LOGICAL_AND, np.ones((1, 1, 4, 1), bool), keys)
    mask = m.op(Kind.SELECT_V2, allowed, np.float32(0), np.float32(-9))
    first = m.add(m.input((1, 2, 4, 4)), mask)
    outputs = [m.add(first, mask), *([mask] if is_read_whole else [])]
    assert optimized(m.model(outputs), "remove_broadcast")["LOGICAL_AND"] == is_read_whole


@pytest.mark.parametrize("like", [FLOAT, int8(0.1)])
@pytest.mark.parametrize("factors", [(2, 2), (3, 7), (4, 2)])
def test_gathered_repeats_are_a_resize(like, factors):
    m = Sketch()
    y = m.input((-1, 11, 13, 2), like)
    for axis, factor in enumerate(factors, 1):
        y = m.op(Kind.GATHER, y, np.arange(y.shape[axis], dtype=np.int32).repeat(factor), axis=axis)
    assert optimized(m.model(y), "fuse_upsampling") == {"RESIZE_NEAREST_NEIGHBOR": 1}


def test_tiling_the_whole_image_is_no_resize():
    m = Sketch()
    y = m.op(Kind.TILE, m.input((3, 4, 2)), [2, 2, 1])
    assert_refuses(m.model(m.reshape(y, (1, 6, 8, 2))), "fuse_upsampling")


@pytest.mark.parametrize("like", [FLOAT, int8(0.05)])
@pytest.mark.parametrize(
    ("size", "padding"), [(1, "VALID"), (3, "SAME"), (4, "SAME"), (3, "VALID")]
)
def test_unstrided_transposed_convolution(like, size, padding):
    m = Sketch()
    x = m.pad(m.input((1, 5, 6, 2), like), [(0, 0), (2, 0), (0, 0), (0, 0)])
    y = m.transpose_conv(x, 3, size, 1, padding=padding, activation="RELU", like=like)
    y = m.slice(y, [None, range(2, 7), range(1, 6), None])
    counts = optimized(m.model(y), "simplify_unstrided_tconv", steps=1)
    assert counts["CONV_2D"] == 1
    assert counts.total() <= 3


@pytest.mark.parametrize(("alpha", "first"), [(0.1, Kind.MAX_POOL_2D), (-0.1, Kind.LEAKY_RELU)])
@pytest.mark.parametrize("like", [FLOAT, int8(0.05)])
def test_only_a_rising_activation_follows_the_pool(alpha, first, like):
    m = Sketch()
    y = m.op(Kind.LEAKY_RELU, m.input((1, 4, 4, 3), like), alpha=alpha, like=like)
    model = m.model(m.op(Kind.MAX_POOL_2D, y, like=like, **POOL))
    assert next(iter(loads(rewritten(model, "pool_before_activation")).ops)).kind is first
    if alpha > 0:
        optimized(model, "pool_before_activation")


@pytest.mark.parametrize("like", [FLOAT, int8(0.05)])
@pytest.mark.parametrize(("starts", "splits"), [((4, 0, 2), 1), ((0, 2, 3), 0), ((0, 2), 0)])
def test_slices_split_only_if_they_cover_the_axis(like, starts, splits):
    m = Sketch()
    x = m.input((-1, 6, 3), like)
    parts = [m.slice_axis(x, 1, range(start, start + 2)) for start in starts]
    assert optimized(m.model(parts), "fuse_slices_to_split")["SPLIT"] == splits


@pytest.mark.parametrize(("value", "kind"), [(0, "PAD"), (1, "CONCATENATION")])
def test_only_zeros_are_padding(value, kind):
    m = Sketch()
    dtype, quant = like = int8(0.5, 3)
    border = Constant(np.full((1, 2, 4), value + 3, np.int8), dtype, quant)
    y = m.op(Kind.CONCATENATION, border, m.input((1, 5, 4), like), border, border, axis=-2)
    assert optimized(m.model(y), "substitute_concat_to_pad") == {kind: 1}


def test_gather_nd_out_of_order_stays():
    m = Sketch()
    y = m.op(Kind.GATHER_ND, m.input((2, 2)), [[0, 0], [1, 0], [0, 1], [1, 1]])
    assert_refuses(m.model(y), "simplify_gather_nd")


def test_gather_nd_of_rows():
    m = Sketch()
    rows = m.op(Kind.ARG_MAX, m.input((2, 3, 5)), 2, output_type="INT32")
    y = m.op(Kind.GATHER_ND, m.random(5, 4), m.reshape(rows, (2, 3, 1)))
    assert optimized(m.model(y), "simplify_gather_nd") == {"ARG_MAX": 1, "GATHER": 1}


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("is_shared", [True, False])
def test_only_equal_layers_are_batched(axis, is_shared):
    m = Sketch()
    weights = m.constant(m.random(5, 4))
    results = [
        m.op(
            Kind.TANH, m.op(Kind.FULLY_CONNECTED, x, weights if is_shared else m.random(5, 4), None)
        )
        for x in m.multi_op(Kind.UNPACK, m.input((3, 3, 4)), axis=axis, num=3)
    ]
    y = m.op(Kind.PACK, *results, axis=axis, values_count=3)
    assert optimized(m.model(y), "batch_repeated_layers")["TANH"] == (1 if is_shared else 3)


def test_layer_takes_the_scale_of_a_gate():
    m = Sketch()
    x = m.input((1, 4, 4, 3))
    gate = m.conv(m.reduce(Kind.MEAN, x, (1, 2)), 3, 1, activation="RELU6")
    y = m.conv(m.mul(x, m.mul(gate, 1 / 6)), 2, padding="SAME")
    assert optimized(m.model(y), "fuse_batchnorm_into_next")["MUL"] == 1


def test_quantized_means_at_one_scale_merge():
    m, like = Sketch(), int8(0.05, -3)
    rows = m.reduce(Kind.MEAN, m.input((1, 5, 6, 4), like), (2,), like=like)
    y = m.reduce(Kind.MEAN, rows, (1,), like=like)
    assert optimized(m.model(y), "fuse_mean_with_mean", steps=1) == {"MEAN": 1}


def test_patches_unfold_in_two_transposes():
    m = Sketch()
    y = m.transpose(m.input((1, 6, 8, 5)), (0, 3, 1, 2))
    y = m.transpose(m.reshape(y, (15, 2, 4, 2)), (0, 2, 1, 3))
    y = m.transpose(m.reshape(y, (1, 5, 12, 4)), (0, 3, 2, 1))
    assert optimized(m.model(y), "remove_unnecessary_transpose")["TRANSPOSE"] == 2


def test_patches_merge_in_one_transpose():
    m = Sketch()
    x = m.input((-1, 4, 6, 3))
    places = [(down, across) for across in (0, 1) for down in (0, 1)]
    parts = [m.slice(x, [None, range(r, 4, 2), range(c, 6, 2), None]) for r, c in places]
    assert optimized(m.model(m.concat(parts, 3)), "fuse_depth_to_space") == {
        "RESHAPE": 2,
        "TRANSPOSE": 1,
    }


def test_repeated_vector_is_broadcast_across_a_reshape():
    m = Sketch()
    copies = m.op(Kind.TILE, m.input((1, 1, 1, 4)), [1, 1, 3, 1])
    y = m.add(m.input((1, 3, 4)), m.reshape(copies, (1, 3, 4)))
    assert "TILE" not in optimized(m.model(y), "remove_broadcast")


def test_causal_mask_needs_no_batch():
    m = Sketch()
    x = m.input((-1, 3, 3))
    everywhere = m.op(Kind.FILL, m.op(Kind.SHAPE, x), np.bool_(True))
    allowed = m.op(Kind.LOGICAL_AND, everywhere, np.tri(3, dtype=bool))
    assert optimized(m.model(m.op(Kind.SELECT_V2, allowed, x, np.float32(-9)))) == {"SELECT_V2": 1}


@pytest.mark.parametrize("test", [Kind.GREATER, Kind.LESS_EQUAL])
@pytest.mark.parametrize(("offset", "selections"), [(1, 0), (2, 1)])
def test_selu(test, offset, selections):
    m = Sketch()
    x = m.input((4, 8))
    sides = [m.mul(x, 1.0507), m.mul(m.sub(m.op(Kind.EXP, x), offset), 1.7581)]
    y = m.op(Kind.SELECT, m.binary(test, x, 0), *(sides if test is Kind.GREATER else sides[::-1]))
    assert optimized(m.model(y), "fuse_elu")["SELECT"] == selections


def test_norm_keeps_its_axis():
    m = Sketch()
    total = m.reduce(Kind.SUM, m.op(Kind.ABS, m.input((2, 5))), (1,), keep_dims=False)
    y = m.reshape(m.op(Kind.SQRT, total), (2, 1))
    assert optimized(m.model(y), "absorb_reshape") == {"ABS": 1, "SUM": 1, "SQRT": 1}
