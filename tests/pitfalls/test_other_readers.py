"""A rewrite leaves alone what something else still reads: a tensor, an output or a constant."""

import numpy as np
import pytest

from support import assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from support.samples import altered
from tflopt.formats import loads
from tflopt.ir import Kind
from tflopt.ir.perms import NCHW_TO_NHWC, invert
from tflopt.recipes import Sketch

TO_NCHW = invert(NCHW_TO_NHWC)
BORDER = [(0, 0), (1, 1), (1, 1), (0, 0)]
OTHER_USES = {
    "none": lambda m, inner: [],
    "reader": lambda m, inner: [m.op(Kind.TANH, inner)],
    "output": lambda m, inner: [inner],
}
LAYOUT_PASSES = [("sink_transpose",), ("convert_nchw_to_nhwc", "remove_redundant_transpose")]


@pytest.mark.parametrize("use", OTHER_USES)
def test_the_gate_of_a_hard_swish_survives_for_another_use(use):
    m = Sketch()
    x = m.input((2, 8))
    gate = m.op(Kind.RELU6, m.add(x, 3.0))
    model = m.model([m.mul(m.mul(x, gate), 1 / 6), *OTHER_USES[use](m, gate)])
    counts = optimized(model, "fuse_hardswish")
    assert (counts["HARD_SWISH"], counts["RELU6"]) == (1, use != "none")


@pytest.mark.parametrize("output", ["none", "layer", "scaled", "gate"])
@pytest.mark.parametrize("gates_itself", [False, True])
def test_an_output_inside_a_scaled_sigmoid_gate_survives(gates_itself, output):
    m = Sketch()
    x = m.input((2, 4))
    layer = m.dense(x, 4)
    scaled = m.mul(layer, 1.702)
    gate = m.op(Kind.LOGISTIC, scaled)
    inner = {"none": [], "layer": [layer], "scaled": [scaled], "gate": [gate]}[output]
    model = m.model([m.mul(layer if gates_itself else x, gate), *inner])
    assert optimized(model, level=2)["MUL"] == (2 if gates_itself or output == "layer" else 1)


@pytest.mark.parametrize("use", OTHER_USES)
def test_another_use_behind_a_reshape_gets_the_unscaled_values(use):
    m = Sketch()
    rows = m.reshape(m.dense(m.input((6, 4)), 5), (2, 3, 5))
    model = m.model([m.mul(rows, m.random(5)), *OTHER_USES[use](m, rows)])
    counts = optimized(model, level=2)
    assert (counts["FULLY_CONNECTED"], counts["MUL"]) == (1, use != "none")


@pytest.mark.parametrize("use", OTHER_USES)
def test_a_scaled_matrix_product_is_not_computed_twice(use):
    m = Sketch()
    product = m.op(Kind.BATCH_MATMUL, m.dense(m.input((4, 4)), 4), m.input((4, 4)))
    counts = optimized(m.model([m.mul(product, 0.5), *OTHER_USES[use](m, product)]), level=2)
    assert (counts["BATCH_MATMUL"], counts["MUL"]) == (1, use != "none")


@pytest.mark.parametrize("order", [1, -1])
def test_a_pad_stays_for_the_layer_that_cannot_absorb_it(order):
    m = Sketch()
    padded = m.pad(m.input((1, 6, 6, 2)), BORDER)
    before = as_bytes(m.model([m.conv(padded, 2, size) for size in (3, 5)[::order]]))
    assert optimized(before, "fuse_pad") == {"PAD": 1, "CONV_2D": 2}
    layers = [op for op in loads(rewritten(before, "fuse_pad")).ops if op.kind is Kind.CONV_2D]
    assert {op.inputs[1].shape[1]: op.options["padding"] for op in layers} == {
        3: "SAME",
        5: "VALID",
    }


@pytest.mark.parametrize("use", OTHER_USES)
def test_a_negative_border_stays_for_a_use_other_than_the_pool(use):
    m = Sketch()
    padded = m.op(Kind.PADV2, m.op(Kind.RELU, m.input((1, 4, 4, 2))), BORDER, -1e30)
    pooled = m.op(Kind.MAX_POOL_2D, padded, filter_height=2, filter_width=2)
    model = m.model([pooled, *OTHER_USES[use](m, padded)])
    assert optimized(model, "substitute_padv2_to_pad", tolerance=0)["PADV2"] == (use != "none")


@pytest.mark.parametrize("are_outputs", [False, True])
def test_equal_constants_stay_apart_if_they_are_outputs(are_outputs):
    m = Sketch()
    values = m.random(4)
    first, second = m.constant(values), m.constant(values.copy())
    y = m.mul(m.add(m.input((4,)), first), second)
    before = as_bytes(m.model([second, y, first] if are_outputs else y))
    after = rewritten(before, "remove_duplicate_const", "common_subexpression_elimination")
    assert_same_results(before, after, tolerance=0)
    assert sum(tensor.is_literal for tensor in loads(after).main.tensors) == 1 + are_outputs


@pytest.mark.parametrize("passes", LAYOUT_PASSES, ids=lambda passes: passes[0])
def test_a_shared_axis_changes_only_for_the_split_that_moves(passes):
    m = Sketch()
    axis, sizes = m.constant(np.array(1, np.int32)), m.constant(np.int32([2, 2]))
    moved, still = (
        m.multi_op(Kind.SPLIT_V, x, sizes, axis, num_splits=2)
        for x in (m.transpose(m.input((1, 4, 4, 4)), TO_NCHW), m.input((4, 4, 4)))
    )
    model = m.model([*(m.transpose(part, NCHW_TO_NHWC) for part in moved), *still])
    assert optimized(model, *passes) == {"SPLIT_V": 2}


@pytest.mark.parametrize("passes", LAYOUT_PASSES, ids=lambda passes: passes[0])
def test_a_shared_constant_keeps_its_rank_for_its_other_reader(passes):
    m = Sketch()
    scale = m.constant(m.random(4))
    moved = m.transpose(m.input((1, 4, 4, 4)), TO_NCHW)
    image = m.transpose(m.mul(moved, scale), NCHW_TO_NHWC)
    model = m.model([image, m.mul(m.input((4, 4)), scale)])
    assert optimized(model, *passes) == {"MUL": 2}


def share(field):
    """Gives the second convolution's constants this field of the first's."""

    def change(model):
        graph = model.subgraphs[0]
        first, second = (op for op in graph.operators if len(op.inputs) == 3)
        if field == "tensor":
            second.inputs = [second.inputs[0], *first.inputs[1:]]
            return
        for ours, theirs in zip(second.inputs[1:], first.inputs[1:], strict=True):
            setattr(graph.tensors[ours], field, getattr(graph.tensors[theirs], field))

    return change


@pytest.mark.parametrize("shared", ["tensor", "buffer", "name"])
def test_convolutions_that_share_a_filter_each_take_their_own_batch_norm(shared):
    m = Sketch()
    layers = [m.conv(m.input((1, 4, 4, 2)), 2) for _ in range(2)]
    model = m.model([m.add(m.mul(y, m.random(2)), m.random(2)) for y in layers])
    before = altered(as_bytes(model), share(shared))
    assert optimized(before, "fuse_batchnorm_with_conv") == {"CONV_2D": 2}
