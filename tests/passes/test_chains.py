import itertools

import pytest

from support import assert_refuses, optimized
from tflopt.ir import Kind
from tflopt.recipes import Sketch, int8

PERMS = list(itertools.permutations(range(3)))[1:]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(PERMS, PERMS)))
def test_two_transposes_compose_in_order(first, second):
    m = Sketch()
    y = m.transpose(m.transpose(m.input((3, 3, 3)), first), second)
    counts = optimized(m.model(m.op(Kind.NEG, y)), "remove_redundant_transpose", tolerance=0)
    cancel = [first[axis] for axis in second] == [0, 1, 2]
    assert counts["TRANSPOSE"] == (0 if cancel else 1)


def test_a_pair_from_input_to_output_leaves_a_copy():
    m = Sketch()
    y = m.transpose(m.transpose(m.input((-1, 4)), (1, 0)), (1, 0))
    assert optimized(m.model(y), "remove_redundant_transpose") == {"RESHAPE": 1}


def test_an_inner_transpose_that_is_an_output_stays():
    m = Sketch()
    inner = m.transpose(m.op(Kind.NEG, m.input((2, 4))), (1, 0))
    model = m.model([m.transpose(inner, (1, 0)), inner])
    assert optimized(model, "remove_redundant_transpose") == {"NEG": 1, "TRANSPOSE": 1}


def test_a_computed_permutation_is_left_alone():
    m = Sketch()
    inner = m.transpose(m.input((2, 2)), (1, 0))
    perm = m.op(Kind.ARG_MAX, m.input((2, 2)), [1])
    y = m.op(Kind.TRANSPOSE, inner, perm, shape=(2, 2))
    assert_refuses(m.model(y), "remove_redundant_transpose")


@pytest.mark.parametrize("batch", [2, -1])
def test_reshapes_of_every_kind_merge(batch):
    m = Sketch()
    x = m.op(Kind.EXPAND_DIMS, m.input((batch, 6), int8(0.1)), 1)
    x = m.op(Kind.SQUEEZE, m.op(Kind.RESHAPE, x, [-1, 1, 2, 3]), squeeze_dims=(1,))
    assert optimized(m.model(x), "remove_redundant_reshape") == {"RESHAPE": 1}


def test_two_dynamic_sizes_do_not_become_one_constant_shape():
    m = Sketch()
    x = m.op(Kind.EXPAND_DIMS, m.op(Kind.EXPAND_DIMS, m.input((-1, -1)), 0), 0)
    assert_refuses(m.model(x), "remove_redundant_reshape")
