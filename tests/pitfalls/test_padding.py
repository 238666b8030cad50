"""A pad becomes SAME padding only where every window then sees the same values."""

import numpy as np
import pytest

from support import assert_refuses, optimized
from tflopt.ir import DType, Kind
from tflopt.recipes import Sketch, int8

BORDER = [(0, 0), (1, 1), (1, 1), (0, 0)]


@pytest.mark.parametrize(
    ("amounts", "padding", "left"),
    [
        pytest.param(BORDER, "VALID", 0, id="a border"),
        pytest.param(BORDER, "SAME", 1, id="the layer pads already"),
        pytest.param([*BORDER[:3], (1, 0)], "VALID", 1, id="channels are padded too"),
        pytest.param([(1, 0), *BORDER[1:]], "VALID", 1, id="the batch is padded too"),
    ],
)
def test_a_pad_that_same_cannot_stand_for_stays(amounts, padding, left):
    m = Sketch()
    model = m.model(m.conv(m.pad(m.input((1, 6, 6, 3)), amounts), 4, padding=padding))
    assert optimized(model, "fuse_pad")["PAD"] == left


def test_a_negative_pad_stays_even_where_the_windows_line_up():
    def model(after):
        m = Sketch()
        amounts = np.int32([(0, 0), (0, after), (0, 0), (0, 0)])
        padded = m.op(Kind.PAD, m.input((1, 9, 9, 2)), amounts, shape=(1, 9 + after, 9, 2))
        return m.model(m.conv(padded, 2, size=2, stride_h=3, stride_w=3))

    assert optimized(model(1), "fuse_pad") == {"CONV_2D": 1}
    assert_refuses(model(-1), "fuse_pad")


@pytest.mark.parametrize(
    ("first", "like", "left"),
    [
        (Kind.NEG, (DType.FLOAT32, None), 1),
        (Kind.RELU, (DType.FLOAT32, None), 0),
        (None, int8(0.1, 100), 1),
        (None, int8(0.1, -128), 0),
    ],
)
def test_zeros_before_a_max_pool_go_only_if_no_value_is_below_them(first, like, left):
    m = Sketch()
    x = m.input((1, 5, 5, 4), like)
    padded = m.pad(m.op(first, x) if first else x, BORDER)
    model = m.model(m.op(Kind.MAX_POOL_2D, padded, filter_height=3, filter_width=3))
    assert optimized(model, "fuse_pad", tolerance=0)["PAD"] == left


WINDOWS = {
    "CONV_2D": lambda m, x, size, **options: m.conv(x, 2, size, **options),
    "DEPTHWISE_CONV_2D": Sketch.depthwise,
    "MAX_POOL_2D": lambda m, x, size, **options: m.op(
        Kind.MAX_POOL_2D, x, filter_height=size, filter_width=size, **options
    ),
}


@pytest.mark.parametrize("kind", WINDOWS)
@pytest.mark.parametrize(
    ("size", "rows", "columns"), [(2, (0, 1), (0, 0)), (3, (1, 1), (0, 1)), (5, (2, 2), (1, 2))]
)
def test_the_kernels_pad_as_expected_under_long_unequal_strides(size, rows, columns, kind):
    m = Sketch()
    padded = m.pad(m.op(Kind.RELU, m.input((1, 10, 10, 2))), [(0, 0), rows, columns, (0, 0)])
    model = m.model(WINDOWS[kind](m, padded, size, stride_h=3, stride_w=4))
    assert optimized(model, "fuse_pad") == {"RELU": 1, kind: 1}
