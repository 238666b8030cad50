"""Moved data is followed by position. Sizes are equal here, so that only values show a mix-up."""

import numpy as np
import pytest

from support import assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import DType, Kind
from tflopt.ir.perms import NCHW_TO_NHWC, invert
from tflopt.recipes import Sketch

TO_NCHW = invert(NCHW_TO_NHWC)
NO_OP_PASSES = (
    "remove_noop",
    "remove_unnecessary_slice",
    "remove_unnecessary_strided_slice",
    "substitute_strided_slice_to_reshape",
)


@pytest.mark.parametrize("shape", [(3, 3, 1), (3, 1, 3)])
def test_a_reshape_that_moves_a_unit_axis_joins_the_transpose(shape):
    m = Sketch()
    swapped = m.transpose(m.input((3, 1, 3)), (1, 2, 0))
    model = m.model(m.reshape(swapped, shape))
    assert optimized(model, "remove_unnecessary_transpose") == {"TRANSPOSE": 1}


@pytest.mark.parametrize(("axis", "left"), [(0, 1), (1, 0)])
def test_columns_that_return_to_their_first_shape_cancel_only_in_their_first_order(axis, left):
    m = Sketch()
    columns = m.multi_op(Kind.SPLIT, 1, m.reshape(m.input((3, 2)), (3, 2, 1)), num_splits=2)
    model = m.model(m.op(Kind.NEG, m.reshape(m.concat(columns, axis), (3, 2))))
    assert optimized(model, level=2)["CONCATENATION"] == left


@pytest.mark.parametrize("axis", range(-4, 4))
def test_the_axis_of_a_pack_follows_a_transpose(axis):
    m = Sketch()
    parts = [m.transpose(m.input((2, 2, 2)), (1, 2, 0)) for _ in range(2)]
    packed = m.op(Kind.PACK, *parts, axis=axis, values_count=2)
    first, second, third = (other for other in range(4) if other != axis % 4)
    model = m.model(m.transpose(packed, (third, axis % 4, first, second)))
    assert optimized(model, "sink_transpose") == {"PACK": 1}


@pytest.mark.parametrize("axis", range(-3, 3))
def test_the_axis_of_an_unpack_follows_a_transpose(axis):
    m = Sketch()
    moved = m.transpose(m.input((2, 2, 2)), (2, 1, 0))
    parts = m.multi_op(Kind.UNPACK, moved, axis=axis, num=2)
    model = m.model([m.transpose(part, (1, 0)) for part in parts])
    assert optimized(model, "sink_transpose") == {"UNPACK": 1}


SECOND_OPERANDS = {
    "transposed": (lambda m: m.transpose(m.input((1, 3, 3, 3)), TO_NCHW), 0),
    "constant": (lambda m: m.random(3, 1, 1), 0),
    "input": (lambda m: m.input((1, 3, 3, 3)), 1),
}


@pytest.mark.parametrize("second", SECOND_OPERANDS)
def test_both_operands_of_a_squared_difference_follow_a_transpose(second):
    m, (build, left) = Sketch(), SECOND_OPERANDS[second]
    y = m.op(Kind.SQUARED_DIFFERENCE, m.transpose(m.input((1, 3, 3, 3)), TO_NCHW), build(m))
    assert optimized(m.model(m.transpose(y, NCHW_TO_NHWC)), "sink_transpose")["TRANSPOSE"] == left


def test_the_axis_of_a_moved_split_is_still_a_scalar():
    m = Sketch()
    moved = m.transpose(m.input((1, 4, 4, 4)), TO_NCHW)
    parts = m.multi_op(Kind.SPLIT, 1, moved, num_splits=2)
    before = as_bytes(m.model([m.transpose(part, NCHW_TO_NHWC) for part in parts]))
    after = rewritten(before, level=2)
    assert_same_results(before, after)
    (split,) = loads(after).ops
    assert split.inputs[0].shape == ()


def strided(*bounds, **masks):
    return lambda m, x: m.op(Kind.STRIDED_SLICE, x, *bounds, **masks)


SLICES = {
    "all rows": (strided([0], [0], [1], begin_mask=1, end_mask=1), 0),
    "reversed": (strided([0], [0], [-1], begin_mask=1, end_mask=1), 1),
    "to minus one": (strided([0], [-1], [1]), 1),
    "to a masked minus one": (strided([0], [-1], [1], end_mask=1), 0),
    "size of minus one": (lambda m, x: m.op(Kind.SLICE, x, [0, 0], [-1, 4]), 0),
    "from the second row": (lambda m, x: m.op(Kind.SLICE, x, [1, 0], [-1, 4]), 1),
    "all after an ellipsis": (strided([0, 0], [0, 4], [1, 1], ellipsis_mask=1), 0),
    "reversed after an ellipsis": (strided([0, 3], [0, -5], [1, -1], ellipsis_mask=1), 1),
}


@pytest.mark.parametrize("rows", [3, -1])
@pytest.mark.parametrize("case", SLICES)
def test_a_slice_goes_only_if_it_takes_everything_in_order(case, rows):
    m, (build, left) = Sketch(), SLICES[case]
    model = m.model(m.op(Kind.NEG, build(m, m.input((rows, 4)))))
    assert optimized(model, *NO_OP_PASSES, tolerance=0).total() == 1 + left


@pytest.mark.parametrize("at", range(3))
@pytest.mark.parametrize("masks", [{}, {"begin_mask": 1}, {"end_mask": 4}], ids=str)
def test_the_axes_around_an_ellipsis_follow_a_transpose(masks, at):
    m = Sketch()
    moved = m.transpose(m.input((4, 4, 4, 4)), TO_NCHW)
    y = m.op(
        Kind.STRIDED_SLICE, moved, [1, 0, 2], [4, 3, 3], [1, 2, 1], ellipsis_mask=1 << at, **masks
    )
    model = m.model(m.transpose(y, NCHW_TO_NHWC))
    assert optimized(model, "sink_transpose", tolerance=0)["TRANSPOSE"] == 0


@pytest.mark.parametrize("is_computed", [False, True])
def test_a_computed_begin_is_read_in_the_layout_it_was_meant_for(is_computed):
    m, begin = Sketch(), np.int32([2, 0, 1])
    moved = m.transpose(m.input((4, 4, 4)), (2, 0, 1))
    operand = m.input((3,), (DType.INT32, None)) if is_computed else begin
    y = m.transpose(m.op(Kind.SLICE, moved, operand, [2, 2, 2], shape=(2, 2, 2)), (1, 2, 0))
    inputs = [m.random(4, 4, 4), begin][: len(m.inputs)]
    assert optimized(m.model(y), "sink_transpose", inputs=inputs)["TRANSPOSE"] == 2 * is_computed
