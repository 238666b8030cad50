import pytest

from support import assert_refuses, optimized
from tflopt.ir import Constant, DType, Kind, Quant
from tflopt.recipes import Sketch, int8

HORIZONTAL, IN_A_ROW = "fuse_horizontal_fc_layers", "fuse_linear_layers"
ATTENTION, TO_MATMUL = "simplify_attention", "replace_non_const_fc_with_batch_matmul"


@pytest.mark.parametrize("kind", [Kind.ADD, Kind.SUB])
@pytest.mark.parametrize("sizes", [(3, 3), (1, 3), (5, 3)])
def test_parallel_convolutions_add_up(kind, sizes):
    m = Sketch()
    x = m.input((-1, 6, 6, 3))
    y = m.op(kind, *(m.conv(x, 4, size, padding="SAME") for size in sizes), activation="RELU")
    assert optimized(m.model(y), HORIZONTAL) == {"CONV_2D": 1}


@pytest.mark.parametrize(
    "options", [{"stride_h": 2, "stride_w": 2}, {"activation": "RELU"}, {"storage": "int8"}]
)
def test_parallel_convolutions_that_stay(options):
    m = Sketch()
    x = m.input((1, 6, 6, 3))
    y = m.add(*(m.conv(x, 4, size, padding="SAME", **options) for size in (1, 3)))
    assert_refuses(m.model(y), HORIZONTAL)


ROWS = {
    "dense": lambda m, x: m.dense(m.dense(x, 8), 3, activation="RELU"),
    "conv_first": lambda m, x: m.conv(m.conv(x, 8, padding="SAME", stride_h=2), 3, size=1),
    "conv_last": lambda m, x: m.conv(m.conv(x, 8, size=1), 3, stride_w=2, activation="RELU"),
    "transpose_conv": lambda m, x: m.conv(m.transpose_conv(x, 8), 3, size=1),
    "conv_dense": lambda m, x: m.dense(m.conv(x, 8), 3, keep_num_dims=True),
}
ROWS_THAT_STAY = {
    "bottleneck": lambda m, x: m.dense(m.dense(x, 1), 8),
    "padded_bias": lambda m, x: m.conv(m.conv(x, 8, size=1), 3, padding="SAME"),
    "activation": lambda m, x: m.dense(m.dense(x, 8, activation="RELU"), 3),
    "two_windows": lambda m, x: m.conv(m.conv(x, 8), 3),
    "hybrid": lambda m, x: m.dense(m.dense(x, 8, storage="int8"), 3),
    "inner_output": lambda m, x: [y := m.dense(x, 8), m.dense(y, 3)],
}


@pytest.mark.parametrize("case", ROWS)
def test_layers_in_a_row_merge(case):
    m = Sketch()
    assert optimized(m.model(ROWS[case](m, m.input((2, 6, 6, 4)))), IN_A_ROW).total() == 1


@pytest.mark.parametrize("case", ROWS_THAT_STAY)
def test_layers_in_a_row_that_stay(case):
    m = Sketch()
    assert_refuses(m.model(ROWS_THAT_STAY[case](m, m.input((2, 6, 6, 4)))), IN_A_ROW)


@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("shape", [(3, 4), (-1, 3, 4)])
def test_a_constant_matrix_makes_a_layer(shape, adj_y):
    m = Sketch()
    y = m.add(m.op(Kind.BATCH_MATMUL, m.input(shape), m.random(4, 4), adj_y=adj_y), m.random(4))
    assert optimized(m.model(y), "fuse_batch_matmul_with_add") == {"FULLY_CONNECTED": 1}


def test_a_quantized_constant_matrix_makes_a_layer():
    m = Sketch()
    x, matrix = m.input((2, 3, 4), int8(0.02, 5)), m.quantized(m.random(4, 6))
    model = m.model(m.op(Kind.BATCH_MATMUL, x, matrix, like=int8(0.05)))
    assert optimized(model, "fuse_batch_matmul_with_add", steps=1) == {"FULLY_CONNECTED": 1}


def test_a_constant_that_varies_by_row_is_no_bias():
    m = Sketch()
    y = m.add(m.op(Kind.BATCH_MATMUL, m.input((2, 4, 4)), m.random(4, 4)), m.random(4, 1))
    assert optimized(m.model(y), "fuse_batch_matmul_with_add") == {"FULLY_CONNECTED": 1, "ADD": 1}


@pytest.mark.parametrize("keep", [False, True])
def test_computed_weights_keep_the_flattening_the_bias_and_the_activation(keep):
    m = Sketch()
    operands = m.input((-1, 3, 4)), m.transpose(m.input((4, 5)), (1, 0)), m.input((5,))
    y = m.op(Kind.FULLY_CONNECTED, *operands, keep_num_dims=keep, activation="RELU")
    reshapes = {} if keep else {"RESHAPE": 1}
    assert optimized(m.model(y), TO_MATMUL) == {"BATCH_MATMUL": 1, "ADD": 1, **reshapes}


@pytest.mark.parametrize("like", [(DType.FLOAT32, None), int8(0.02)])
def test_reshapes_around_a_layer_go(like):
    m = Sketch()
    y = m.dense(m.op(Kind.RESHAPE, m.input((-1, 3, 4), like), [-1, 4]), 5, like=like)
    model = m.model(m.op(Kind.RESHAPE, y, [-1, 3, 5]))
    assert optimized(model, "fuse_reshape_with_fullyconnected") == {"FULLY_CONNECTED": 1}


def test_a_reshape_to_other_leading_axes_stays():
    m = Sketch()
    y = m.reshape(m.dense(m.reshape(m.input((2, 3, 4)), (6, 4)), 5), (3, 2, 5))
    assert_refuses(m.model(y), "fuse_reshape_with_fullyconnected")


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("flag", [False, True])
def test_a_transpose_flips_the_flag(side, flag):
    m = Sketch()
    operands = [m.input((-1, 4, 4)) for _ in range(2)]
    operands[side] = m.transpose(operands[side], (0, 2, 1))
    y = m.op(Kind.BATCH_MATMUL, *operands, adj_x=flag, adj_y=flag)
    assert optimized(m.model(y), ATTENTION) == {"BATCH_MATMUL": 1}


def heads(m, x, count):
    y = m.reshape(m.dense(x, count * 4, keep_num_dims=True), (1, 5, count, 4))
    return m.transpose(y, (0, 2, 1, 3))


def rotary(m, x):
    low, high = m.slice_axis(x, 3, range(2)), m.slice_axis(x, 3, range(2, 4))
    turned = m.concat([m.op(Kind.NEG, high), low], 3)
    return m.add(m.mul(x, m.random(5, 4)), m.mul(turned, m.random(5, 4)))


def repeated(m, x):
    return m.reshape(
        m.op(Kind.BROADCAST_TO, m.reshape(x, (1, 2, 1, 5, 4)), [1, 2, 3, 5, 4]), (1, 6, 5, 4)
    )


def scores(m, queries, keys):
    keys = m.transpose(m.mul(keys, 0.7), (0, 1, 3, 2))
    queries = m.reshape(m.mul(queries, 0.7), (6, 5, 4))
    return m.op(Kind.BATCH_MATMUL, queries, m.reshape(keys, (6, 4, 5)))


def test_grouped_rotary_attention_loses_its_scales_and_copies():
    m = Sketch()
    x = m.input((1, 5, 8))
    y = scores(m, rotary(m, heads(m, x, 6)), repeated(m, rotary(m, heads(m, x, 2))))
    counts = optimized(m.model(y), ATTENTION, "remove_redundant_reshape")
    assert (counts["MUL"], counts["BROADCAST_TO"], counts["TRANSPOSE"]) == (4, 0, 2)


def test_keys_that_are_an_output_give_their_scale_to_the_queries():
    m = Sketch()
    x = m.input((1, 5, 8))
    keys = heads(m, x, 6)
    assert optimized(m.model([scores(m, heads(m, x, 6), keys), keys]), ATTENTION)["MUL"] == 0


def test_a_projection_with_another_reader_is_not_scaled():
    m = Sketch()
    x = m.dense(m.input((4, 4)), 4)
    y = m.op(Kind.BATCH_MATMUL, m.add(x, m.dense(x, 4)), m.input((4, 4)))
    assert_refuses(m.model(m.mul(y, 0.5)), ATTENTION)


def test_a_quantized_scale_goes_into_the_scales_of_a_projection():
    m = Sketch()
    x = m.input((1, 5, 8), int8(0.01))
    queries, keys = (m.dense(x, 4, keep_num_dims=True, like=int8(0.02, 3)) for _ in range(2))
    y = m.op(Kind.BATCH_MATMUL, queries, keys, adj_y=True, like=int8(0.04))
    factor = Constant(m.quantized([1.0]).stored, DType.INT8, Quant(0.5 / 127))
    model = m.model(m.mul(y, factor, like=int8(0.02)))
    assert optimized(model, ATTENTION, steps=1)["MUL"] == 0


def test_copies_made_before_the_heads_are_transposed_go():
    m = Sketch()
    values = m.op(Kind.TILE, m.input((1, 5, 2, 1, 4)), [1, 1, 1, 3, 1])
    values = m.transpose(m.reshape(values, (1, 5, 6, 4)), (0, 2, 1, 3))
    y = m.op(Kind.BATCH_MATMUL, m.input((1, 6, 7, 5)), values)
    assert optimized(m.model(y), ATTENTION)["TILE"] == 0


def test_copies_of_all_heads_in_turn_stay():
    m = Sketch()
    values = m.reshape(m.op(Kind.BROADCAST_TO, m.input((1, 2, 5, 4)), [2, 2, 5, 4]), (4, 5, 4))
    assert_refuses(m.model(m.op(Kind.BATCH_MATMUL, m.input((4, 5, 5)), values)), ATTENTION)


def test_reshapes_that_only_merge_batch_axes_go():
    m = Sketch()
    operands = (m.reshape(m.input((2, 3, 4, 4)), (6, 4, 4)) for _ in range(2))
    y = m.reshape(m.op(Kind.BATCH_MATMUL, *operands), (2, 3, 4, 4))
    assert optimized(m.model(y), ATTENTION) == {"BATCH_MATMUL": 1}


def hard_sigmoid(m, range_limit):
    x = m.dense(m.input((8, 4), int8(0.05)), 4, like=int8(0.04))
    wide = int8(range_limit / 255, -128)
    x = m.add(x, m.quantized([3.0]), like=wide, activation="RELU6")
    return m.model(m.mul(x, m.quantized([1 / 6]), like=int8(range_limit / 6 / 255, -128)))


def test_a_scale_crosses_a_relu6_that_the_quantized_range_repeats():
    counts = optimized(hard_sigmoid(Sketch(), 6), "fuse_scale_into_source", steps=1)
    assert counts == {"FULLY_CONNECTED": 1, "ADD": 1}


def test_a_scale_does_not_cross_a_relu6_that_clamps():
    assert_refuses(hard_sigmoid(Sketch(), 8), "fuse_scale_into_source")
