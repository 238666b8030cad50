import numpy as np
import pytest

from support import assert_refuses, assert_same_results, optimized, rewritten
from support.rewriting import as_bytes
from tflopt.formats import loads
from tflopt.ir import DType, Kind
from tflopt.recipes import Sketch, int8


def exact(m, outputs, *passes):
    return optimized(m.model(outputs), *passes, tolerance=0)


def negated(m, x):
    return m.op(Kind.NEG, x)


def random_slice(m, x, generator):
    """With every mask, and with bounds that are negative or out of range."""
    while True:
        count = int(generator.integers(1, x.rank + 1))
        begin, end = generator.integers(-7, 8, (2, count)).tolist()
        steps = generator.choice([1, 1, 2, -1, -2], count).tolist()
        begin_mask, end_mask = generator.integers(0, 2**count, 2).tolist()
        masks = {"begin_mask": begin_mask, "end_mask": end_mask}
        if special := generator.choice(["", "shrink_axis", "new_axis", "ellipsis"]):
            at = int(generator.integers(count))
            begin[at], end[at], steps[at] = -1, 0, 1
            masks = {name: mask & ~(1 << at) for name, mask in masks.items()}
            masks[f"{special}_mask"] = 1 << at
        y = m.op(Kind.STRIDED_SLICE, x, begin, end, steps, **masks)
        if y.elements and 0 < y.rank < 5:
            return y
        m.staged.pop()


@pytest.mark.parametrize("seed", range(40))
def test_any_two_slices_are_one(seed):
    m, generator = Sketch(), np.random.default_rng(seed)
    y = random_slice(m, random_slice(m, m.input((6, 5, 7)), generator), generator)
    counts = exact(m, negated(m, y), "fuse_slices")
    assert counts["SLICE"] + counts["STRIDED_SLICE"] <= 1


def test_slices_merge_beside_a_dynamic_batch():
    m = Sketch()
    y = m.slice_axis(m.slice_axis(m.input((-1, 8, 8)), 1, range(1, 8, 2)), 2, range(2, 5))
    assert exact(m, y, "fuse_slices") == {"STRIDED_SLICE": 1}


def test_slices_of_a_dynamic_axis_stay():
    m = Sketch()
    inner = m.op(Kind.SLICE, m.input((-1, 4)), [1, 0], [-1, 4])
    assert_refuses(m.model(m.op(Kind.SLICE, inner, [1, 0], [-1, 4])), "fuse_slices")


@pytest.mark.parametrize(("kept", "pads"), [(range(2, 5), 0), (range(1, 5), 1)])
def test_a_pad_goes_only_if_none_of_it_is_kept(kept, pads):
    m = Sketch()
    y = m.slice_axis(m.pad(m.input((-1, 4)), [(0, 0), (2, 1)]), 1, kept)
    assert exact(m, y, "fuse_slices")["PAD"] == pads


def test_a_slice_of_channels_cuts_the_filter():
    m = Sketch()
    y = m.conv(m.input((-1, 5, 5, 3), int8(0.05)), 6, like=int8(0.1), activation="RELU")
    assert exact(m, m.slice_axis(y, 3, range(1, 6, 2)), "fuse_slices") == {"CONV_2D": 1}


def test_a_split_with_one_reader_is_a_slice():
    m = Sketch()
    parts = m.multi_op(Kind.SPLIT, 1, m.input((-1, 6)), num_splits=3)
    assert exact(m, parts[1], "fuse_slices") == {"SLICE": 1}


@pytest.mark.parametrize(("sizes", "kind"), [([2, -1, 2], "SPLIT"), ([1, 2, 3], "SPLIT_V")])
def test_only_equal_parts_become_a_split(sizes, kind):
    m = Sketch()
    parts = m.multi_op(Kind.SPLIT_V, m.input((-1, 6)), sizes, -1, num_splits=3)
    assert exact(m, parts, "substitute_splitv_to_split") == {kind: 1}


@pytest.mark.parametrize(
    ("inner_axis", "width", "left"), [(1, 2, 1), (-1, 4, 1), (1, 5, 2), (0, 2, 2)]
)
def test_nested_concatenations_merge_while_xnnpack_takes_them(inner_axis, width, left):
    m = Sketch()
    inner = m.concat([m.input((2, 2)) for _ in range(width)], inner_axis)
    y = m.concat([m.input((inner.shape[0], 3)), inner], 1)
    assert exact(m, y, "simplify_concatenation") == {"CONCATENATION": left}


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        (range(2, 5), {}),
        (range(3, 5), {"SLICE": 1}),
        (range(2, 9), {"CONCATENATION": 1}),
        (range(1, 5), {"SLICE": 1, "CONCATENATION": 1}),
        (range(1, 7), {"SLICE": 1, "CONCATENATION": 1}),
    ],
)
def test_a_slice_reads_the_parts_of_a_concatenation(kept, expected):
    m = Sketch()
    y = m.slice_axis(m.concat([m.input((2, size)) for size in (2, 3, 4)], 1), 1, kept)
    assert exact(m, negated(m, y), "simplify_concatenation") == {"NEG": 1, **expected}


def test_a_slice_reads_one_part_of_a_pack():
    m = Sketch()
    packed = m.op(Kind.PACK, m.input((3, 2)), m.input((3, 2)), axis=1, values_count=2)
    y = m.op(Kind.STRIDED_SLICE, packed, [0, 1], [3, 2], [1, 1], shrink_axis_mask=2)
    assert exact(m, negated(m, y), "simplify_concatenation") == {"NEG": 1}


@pytest.mark.parametrize(("order", "total"), [((0, 1, 2), 1), ((1, 2), 2), ((1, 0, 2), 3)])
def test_only_parts_in_their_order_rejoin(order, total):
    m = Sketch()
    parts = m.multi_op(Kind.SPLIT, 1, m.input((-1, 6)), num_splits=3)
    y = negated(m, m.concat([parts[index] for index in order], 1))
    assert exact(m, y, "simplify_concatenation").total() == total


@pytest.mark.parametrize(
    ("second", "axis", "slices"),
    [
        ([range(2), range(2, 4)], 1, 1),
        ([range(2), range(3, 5)], 1, 2),
        ([range(1, 3), range(2, 4)], 1, 2),
        ([range(2), range(2, 4)], 0, 2),
    ],
)
def test_only_slices_that_touch_along_the_axis_rejoin(second, axis, slices):
    m = Sketch()
    x = m.input((4, 6))
    parts = [m.slice(x, [range(2), range(2)]), m.slice(x, second)]
    y = m.concat([*parts, m.input((2, 2))], axis)
    assert exact(m, y, "simplify_concatenation")["SLICE"] == slices


@pytest.mark.parametrize("first", range(3))
@pytest.mark.parametrize("second", range(3))
def test_pack_and_unpack_cancel_on_one_axis_only(first, second):
    m = Sketch()
    parts = m.multi_op(Kind.UNPACK, m.input((2, 2, 2)), axis=first, num=2)
    y = negated(m, m.op(Kind.PACK, *parts, axis=second, values_count=2))
    assert exact(m, y, "simplify_concatenation").total() == 1 + (first != second)
    m = Sketch()
    packed = m.op(Kind.PACK, m.input((2, 2)), m.input((2, 2)), axis=first, values_count=2)
    y = m.sub(*m.multi_op(Kind.UNPACK, packed, axis=second, num=2))
    assert exact(m, y, "simplify_concatenation").total() == (1 if first == second else 3)


def test_a_split_undoes_a_concatenation():
    m = Sketch()
    joined = m.concat([m.input((2, 3)), m.input((2, 3))], 1)
    y = m.sub(*m.multi_op(Kind.SPLIT, -1, joined, num_splits=2))
    assert exact(m, y, "simplify_concatenation") == {"SUB": 1}


@pytest.mark.parametrize(("width", "count"), [(10, 1), (11, 2), (20, 3), (105, 12)])
def test_a_wide_concatenation_nests(width, count):
    m = Sketch()
    before = as_bytes(m.model(m.concat([m.input((2, 1), int8(0.1)) for _ in range(width)], 1)))
    after = rewritten(before, "split_wide_concat", level=2)
    assert_same_results(before, after)
    widths = [len(op.inputs) for op in loads(after).ops]
    assert (len(widths), max(widths)) == (count, 10)


@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ([1, 2, 3], {"SLICE": 1}),
        ([4, 2, 0], {"STRIDED_SLICE": 1}),
        (3, {"SLICE": 1, "RESHAPE": 1}),
        ([[0, 1], [2, 3]], {"SLICE": 1, "RESHAPE": 1}),
        ([1, 1], {"GATHER": 1}),
        ([0, 1, 3], {"GATHER": 1}),
    ],
)
def test_only_a_regular_gather_is_a_slice(indices, expected):
    m = Sketch()
    assert exact(m, m.op(Kind.GATHER, m.input((-1, 5)), indices, axis=1), "fuse_gather") == expected


@pytest.mark.parametrize(("axis", "left"), [(0, 2), (1, 1), (2, 1), (3, 2)])
def test_gathers_merge_along_the_gathered_axes(axis, left):
    m = Sketch()
    inner = m.op(Kind.GATHER, m.input((3, 5, 3)), [[4, 0, 1], [2, 2, 3], [1, 0, 4]], axis=1)
    y = m.op(Kind.GATHER, inner, [2, 0, 1], axis=axis)
    assert exact(m, y, "fuse_gather") == {"GATHER": left}


@pytest.mark.parametrize("storage", ["float", "half", "int8"])
@pytest.mark.parametrize("layer", [Sketch.conv, Sketch.dense, Sketch.transpose_conv])
def test_channel_shuffles_on_both_sides_move_into_the_filter(layer, storage):
    m = Sketch()
    kind, options = ((int8(0.02),), {"like": int8(0.05)}) if storage == "int8" else ((), {})
    x = m.op(Kind.GATHER, m.input((1, 4, 4, 4), *kind), [2, 0, 3, 1], axis=3)
    y = m.op(Kind.GATHER, layer(m, x, 4, storage=storage, **options), [1, 3, 2, 0], axis=-1)
    assert optimized(m.model(y), "fuse_gather")["GATHER"] == 0


def test_channels_do_not_cross_the_groups_of_a_convolution():
    m = Sketch()
    x = m.op(Kind.GATHER, m.input((1, 4, 4, 4)), [2, 0, 3, 1], axis=3)
    y = m.op(Kind.GATHER, m.layer(Kind.CONV_2D, x, (4, 1, 1, 2), 0), [1, 3, 2, 0], axis=3)
    assert_refuses(m.model(y), "fuse_gather")


@pytest.mark.parametrize(("modulus", "total"), [(5, 1), (4, 3)])
def test_the_guard_goes_only_if_it_wraps_at_the_axis_size(modulus, total):
    m = Sketch()
    table, indices = m.input((3, 5)), m.input((4,), (DType.INT32, None))
    guarded = m.op(Kind.FLOOR_MOD, m.op(Kind.ADD, modulus, indices), modulus)
    y = m.op(Kind.GATHER, table, guarded, axis=1)
    assert exact(m, y, "remove_gather_guard").total() == total


@pytest.mark.parametrize("kind", [Kind.SUB, Kind.MAXIMUM, Kind.LESS, Kind.SQUARED_DIFFERENCE])
def test_a_reader_broadcasts_by_itself(kind):
    m = Sketch()
    x = m.input((-1, 4))
    wide = m.op(Kind.BROADCAST_TO, m.input((4,)), m.op(Kind.SHAPE, x))
    assert exact(m, m.op(kind, wide, x), "remove_broadcast") == {kind: 1}


@pytest.mark.parametrize(("small", "other", "left"), [(1, 4, 0), (2, 4, 1), (1, 1, 1)])
def test_a_tile_stays_if_it_repeats_a_block_or_shapes_the_result(small, other, left):
    m = Sketch()
    y = m.mul(m.input((3, other)), m.op(Kind.TILE, m.input((3, small)), [1, 4 // small]))
    assert exact(m, y, "remove_broadcast")["TILE"] == left


@pytest.mark.parametrize(("value", "left"), [(0.0, 1), (2.0, 2)])
def test_pads_merge_only_with_one_value(value, left):
    m = Sketch()
    inner = m.pad(m.input((-1, 3)), [(1, 0), (0, 2)])
    y = m.op(Kind.PADV2, inner, [[0, 1], [1, 1]], value)
    assert exact(m, y, "fuse_pad").total() == left


def test_int64_paddings_become_int32():
    m = Sketch()
    before = as_bytes(m.model(m.op(Kind.PAD, m.input((2, 3)), np.int64([[1, 0], [0, 2]]))))
    after = rewritten(before, "narrow_paddings")
    assert_same_results(before, after)
    assert loads(after).main.ops[0].inputs[1].dtype == "INT32"


@pytest.mark.parametrize(
    ("first", "amount", "second_reader", "left"),
    [
        (Kind.RELU, 1, False, 0),
        (Kind.NEG, 1, False, 1),
        (Kind.RELU, 2, False, 1),
        (Kind.RELU, 1, True, 1),
    ],
)
def test_zeros_replace_a_negative_pad_only_where_no_one_sees_it(first, amount, second_reader, left):
    m = Sketch()
    amounts = [[0, 0], [0, 0], [amount, 1], [1, 1]]
    padded = m.op(Kind.PADV2, m.op(first, m.input((1, 2, 4, 4))), amounts, -100.0)
    y = m.op(Kind.MAX_POOL_2D, m.transpose(padded, (0, 2, 3, 1)), filter_height=2, filter_width=2)
    outputs = [y, padded] if second_reader else y
    assert exact(m, outputs, "substitute_padv2_to_pad")["PADV2"] == left


@pytest.mark.parametrize(("rows", "left"), [((2, 0, 1), 0), ((0, 2), 2)])
def test_slices_of_every_row_are_one_unpack(rows, left):
    m = Sketch()
    x, masks = m.input((-1, 3, 2)), {"end_mask": 1, "shrink_axis_mask": 2}
    parts = [m.op(Kind.STRIDED_SLICE, x, [0, row], [0, row + 1], [1, 1], **masks) for row in rows]
    assert exact(m, parts, "fuse_slices")["STRIDED_SLICE"] == left


def test_an_empty_slice_of_a_slice_stays():
    m = Sketch()
    first = m.slice_axis(m.input((6,)), 0, range(1, 5))
    assert_refuses(m.model(m.op(Kind.SLICE, first, [1], [0])), "fuse_slices")


def test_one_channel_of_a_hybrid_layer_keeps_its_kernel():
    m = Sketch()
    y = m.conv(m.input((1, 6, 6, 4)), 4, storage="int8")
    assert_refuses(m.model(m.slice_axis(y, 3, range(1, 2))), "fuse_slices")
    m = Sketch()
    y = m.conv(m.input((1, 6, 6, 4)), 4, storage="int8")
    assert_refuses(m.model(m.op(Kind.GATHER, y, [0, 0], axis=3)), "fuse_gather")
